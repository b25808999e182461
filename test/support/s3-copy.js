// Stands in for `aws s3 cp FILE s3://BUCKET/KEY`.
import { readFileSync } from "node:fs";
import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";

const [endpoint, file, destination] = process.argv.slice(2);
const { host, pathname } = new URL(destination);
const client = new S3Client({ endpoint, region: "us-east-1", forcePathStyle: true });
await client.send(new PutObjectCommand({ Bucket: host, Key: pathname.slice(1), Body: readFileSync(file) }));
