// Prints each workload that a cluster denies, and each file that the pipeline refuses.
//
//   node denials.js tls://nats.example.com:4222 nats/observer.nk nats/ca.crt
import { subscribe } from "hallpass";

const [url, credentials, ca] = process.argv.slice(2);
const events = await subscribe({ url, credentials, ca, types: ["denied", "refused"] });
console.error("Listening.");

for await (const { type, subject, data } of events) {
  if (type === "io.hallpass.denied.v1")
    console.log(`${data.cluster} denied ${subject}, which needs ${data.needs.join(", ")}`);
  else console.log(`${subject} was refused: ${data.problems[0]?.message}`);
}
