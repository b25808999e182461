import { Duration, RemovalPolicy } from "aws-cdk-lib";
import {
  BlockPublicAccess,
  Bucket,
  BucketEncryption,
  type BucketProps,
  CfnBucket,
  type IBucket,
} from "aws-cdk-lib/aws-s3";
import { Queue, QueueEncryption } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { printable } from "../../rules/text/printable.ts";
import { providerOf } from "../../schemas/config/bucket-providers.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import {
  bucketNameOf,
  locationOf,
  type SourceConfig,
  type StorageLocation,
} from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { serviceMay } from "./access.ts";

/** A folder in S3. */
export interface S3Location {
  bucket: IBucket;
  prefix: string;
  /** The configuration gave a folder, so its functions must be told the bucket's name. */
  isNamedByStack: boolean;
}

export interface S3Source extends S3Location {
  name: string;
}

const events = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:LifecycleExpiration:*"];

/** The sources' buckets, the archive, and the queue of their notifications. */
export class Buckets extends Construct {
  readonly sources: S3Source[];
  readonly archive: IBucket;
  /** Absent if the archive is not in S3. */
  readonly archivePlace: S3Location | undefined;
  readonly queue: Queue;
  readonly deadLetters: Queue;
  readonly #accessLogs: Bucket;
  readonly #existing: string[];
  readonly #byName = new Map<string, IBucket>();

  /** `visibility` is how long a message that a function has taken stays hidden. */
  constructor(scope: Construct, id: string, config: PipelineConfig, visibility: Duration) {
    super(scope, id);
    this.#existing = config.aws.existingBuckets;
    // The older way to deliver access logs needs ACLs.
    this.node.setContext("@aws-cdk/aws-s3:serverAccessLogsUseBucketPolicy", true);
    const secured = { enforceSSL: true, encryption: QueueEncryption.SQS_MANAGED };
    this.deadLetters = new Queue(this, "DeadLetters", { ...secured, retentionPeriod: Duration.days(14) });
    this.queue = new Queue(this, "Notifications", {
      ...secured,
      visibilityTimeout: visibility,
      deadLetterQueue: { queue: this.deadLetters, maxReceiveCount: 5 },
    });
    // A new bucket's name is not known before it exists, and it cannot exist before this policy does.
    this.queue.addToResourcePolicy(serviceMay(this, "s3.amazonaws.com", "sqs:SendMessage", this.queue.queueArn));

    this.#accessLogs = this.#create("AccessLogs", {
      versioned: false,
      lifecycleRules: [{ expiration: Duration.days(400) }],
    });

    this.sources = config.sources.flatMap((source) => this.#sourceFor(source) ?? []);
    this.archivePlace = this.#placeFor(config.archive, (name) => this.#ownArchive(name));
    this.archive = this.archivePlace?.bucket ?? this.#ownArchive(undefined);
    const stray = this.#existing.find((name) => !this.#byName.has(name));
    if (stray)
      throw new HallpassError(
        "invalid",
        `aws.existingBuckets: neither a source nor the archive is in the bucket ${printable(stray)}. Correct the name.`,
      );
  }

  #sourceFor(source: SourceConfig): S3Source | undefined {
    const place = this.#placeFor(source, (bucketName) =>
      this.#notifying(bucketName ? `Bucket-${bucketName}` : `Source-${source.name}`, bucketName),
    );
    return place && { name: source.name, ...place };
  }

  /** `create` is called for a bucket that neither exists nor has been made yet, and with no name for a folder. */
  #placeFor(place: StorageLocation, create: (bucketName: string | undefined) => Bucket): S3Location | undefined {
    if (place.endpoint || (place.url && providerOf(place)?.scheme !== "s3")) return undefined;
    const [name, { prefix }] = [bucketNameOf(place), locationOf(place)];
    if (!name) return { bucket: create(undefined), prefix, isNamedByStack: true };
    const bucket =
      this.#byName.get(name) ??
      (this.#existing.includes(name) ? Bucket.fromBucketName(this, `Bucket-${name}`, name) : create(name));
    this.#byName.set(name, bucket);
    return { bucket, prefix, isNamedByStack: false };
  }

  #ownArchive(bucketName: string | undefined): Bucket {
    return this.#create("Archive", {
      bucketName,
      serverAccessLogsBucket: this.#accessLogs,
      serverAccessLogsPrefix: "archive/",
    });
  }

  /** CDK's own way to notify would add a function that may change any bucket's notifications. */
  #notifying(id: string, bucketName: string | undefined): Bucket {
    const bucket = this.#create(id, {
      bucketName,
      serverAccessLogsBucket: this.#accessLogs,
      serverAccessLogsPrefix: `${id}/`,
    });
    const resource = bucket.node.defaultChild;
    if (resource instanceof CfnBucket) {
      resource.notificationConfiguration = {
        queueConfigurations: events.map((event) => ({ event, queue: this.queue.queueArn })),
      };
      // S3 tries the queue as it takes the setting.
      resource.node.addDependency(this.queue.node.findChild("Policy"));
    }
    return bucket;
  }

  #create(id: string, props: BucketProps): Bucket {
    return new Bucket(this, id, {
      versioned: true,
      encryption: BucketEncryption.S3_MANAGED,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      // A first deployment that is rolled back must not leave the name taken.
      removalPolicy: props.bucketName ? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE : RemovalPolicy.RETAIN,
      ...props,
    });
  }
}
