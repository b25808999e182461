import { CRC32C } from "@google-cloud/storage";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { serve } from "./http.ts";

function crc32c(bytes: Buffer) {
  const sum = new CRC32C();
  sum.update(bytes);
  return sum.toString();
}

const refusal = (code: number) => [code, { error: { code, message: `status ${code}` } }];

/** Stands in for GCS's JSON API, as far as the real client uses it. Generations are beyond 2^53, and fall. */
export async function startGcs(cleanUp, names = ["allowlists"]) {
  const buckets = new Map(names.map((name) => [name, new Map()]));
  let generation = 9_223_372_036_854_775_807n;

  function put(bucket: string, name: string, content: string | Uint8Array, metadata?: object) {
    const bytes = Buffer.from(content);
    const resource = {
      kind: "storage#object",
      name,
      bucket,
      generation: String(generation--),
      crc32c: crc32c(bytes),
      metadata,
    };
    buckets.get(bucket).set(name, { bytes, resource });
    return resource;
  }

  function list(objects, query) {
    const all = [...objects.keys()].filter((name) => name.startsWith(query.get("prefix") ?? "")).sort();
    const [from, size] = [Number(query.get("pageToken")), Number(query.get("maxResults") ?? 1000)];
    const items = all.slice(from, from + size).map((name) => objects.get(name).resource);
    const nextPageToken = from + size < all.length ? String(from + size) : undefined;
    return [200, { kind: "storage#objects", items: items.length > 0 ? items : undefined, nextPageToken }];
  }

  function upload(bucket, name, { headers, body }) {
    const [, boundary] = /boundary=(.*)/.exec(headers["content-type"]);
    const [resource, content] = body
      .toString("latin1")
      .split(`--${boundary}`)
      .slice(1, 3)
      .map((part) => part.slice(part.indexOf("\r\n\r\n") + 4, -2));
    return [
      200,
      put(
        bucket,
        name,
        Buffer.from(content, "latin1"),
        JSON.parse(Buffer.from(resource, "latin1").toString()).metadata,
      ),
    ];
  }

  function answer(call) {
    const query = call.url.searchParams;
    const [, bucket, encoded] = /\/b\/([^/]+)\/o(?:\/(.+))?$/.exec(call.url.pathname) ?? [];
    const objects = buckets.get(bucket);
    if (!objects) return refusal(404);
    const name = encoded ? decodeURIComponent(encoded) : query.get("name");
    if (name === null) return list(objects, query);

    const object = objects.get(name);
    if (!object && call.method !== "POST") return refusal(404);
    const expected = query.get("ifGenerationMatch");
    if (expected !== null && expected !== (object?.resource.generation ?? "0")) return refusal(412);
    if (call.method === "POST") return upload(bucket, name, call);
    if (call.method === "DELETE") return objects.delete(name) && [204];
    if (query.get("alt") !== "media") return [200, object.resource];
    const { generation, crc32c } = object.resource;
    return [
      200,
      object.bytes,
      {
        "x-goog-generation": generation,
        "x-goog-hash": `crc32c=${crc32c}`,
        "x-goog-stored-content-encoding": "identity",
      },
    ];
  }

  const gcs = {
    buckets,
    put,
    text: (bucket: string, name: string) => buckets.get(bucket).get(name)?.bytes.toString(),
    /** May answer a request in the server's place. */
    interfere: (_call) => undefined,
    ...(await serve(async (call) => (await gcs.interfere(call)) ?? answer(call), cleanUp)),
  };
  return gcs;
}

/** Stands in for Google's signing keys, and for Pub/Sub's pushes. */
export async function startPubSub(cleanUp) {
  const [google, stranger] = [await generateKeyPair("RS256"), await generateKeyPair("RS256")];
  const keys = [{ ...(await exportJWK(google.publicKey)), kid: "google", alg: "RS256" }];
  const email = "pushes@example.iam.gserviceaccount.com";
  const pubSub = { isDown: false };
  const { url } = await serve(() => (pubSub.isDown ? [503] : [200, { keys }]), cleanUp);
  const settings = {
    host: loopback,
    port: await freePort(),
    audience: "hallpass",
    serviceAccounts: [email],
    keysUrl: url,
  };

  const token = (claims = {}, isForged = false) =>
    new SignJWT({
      iss: "https://accounts.google.com",
      aud: "hallpass",
      email,
      email_verified: true,
      exp: Math.floor(Date.now() / 1000) + 600,
      ...claims,
    })
      .setProtectedHeader({ alg: "RS256", kid: "google" })
      .sign((isForged ? stranger : google).privateKey);

  async function push(attributes: object, bearer: string | Promise<string> = token()) {
    const body = JSON.stringify({
      message: { attributes, data: "", messageId: "1" },
      subscription: "projects/p/subscriptions/s",
    });
    const headers = { authorization: `Bearer ${await bearer}`, connection: "close" };
    return (await fetch(`http://${loopback}:${settings.port}/gcs`, { method: "POST", headers, body })).status;
  }
  return Object.assign(pubSub, { settings, token, push });
}
