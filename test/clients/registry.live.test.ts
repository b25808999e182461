import { createPrivateKey, X509Certificate } from "node:crypto";
import { SignJWT } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Registry } from "../../clients/registry/registry.ts";
import { selfSigned } from "../../clients/tls/certificates.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { serve } from "../support/http.ts";
import { describeWith } from "../support/needs.ts";
import { imageTools, startRegistry } from "../support/registry.ts";
import { testWorkspace } from "../support/workspace.ts";

/** The user `reader`, with the password `open sesame`. */
const htpasswd = "reader:$2b$04$b6m61lFF7GPVSmRGyPGAhuKdMnnVr3fBU1nYjPc517DrPEv0sqqr6\n";

describeWith(["docker-registry", "crane"], "a real registry", () => {
  const workspace = testWorkspace();
  let storage;
  let digest;
  const open = (host, password, ca?) => {
    const config = { auths: { [host]: { username: "reader", password } } };
    return new Registry({ host, ca, dockerConfig: workspace.folder.write(`${password}.json`, JSON.stringify(config)) });
  };
  async function expectPasswordNeeded(host, ca?) {
    expect((await open(host, "open sesame", ca).manifest("team/agent", "1")).digest).toBe(digest);
    await expect(open(host, "wrong", ca).manifest("team/agent", "1")).rejects.toMatchObject({ code: "untrusted" });
  }

  beforeAll(async () => {
    const plain = await startRegistry(workspace);
    [storage, digest] = [plain.storage, await imageTools(workspace).push(`${plain.host}/team/agent:1`)];
  });
  afterAll(() => workspace.close());

  test("with basic authentication, over TLS from its own authority", async () => {
    const { certificate, key } = await selfSigned("registry", [loopback]);
    const { host } = await startRegistry(workspace, {
      storage,
      http: {
        tls: {
          certificate: workspace.folder.write("tls.crt", certificate),
          key: workspace.folder.write("tls.key", key),
        },
      },
      auth: { htpasswd: { realm: "test", path: workspace.folder.write("htpasswd", htpasswd) } },
    });
    await expectPasswordNeeded(host, [certificate]);
    await expect(open(host, "open sesame").manifest("team/agent", "1")).rejects.toThrow("self-signed certificate");
  });

  test("with token authentication", async () => {
    const { certificate, key } = await selfSigned("tokens", [loopback]);
    const tokens = await serve(async ({ url, headers }) => {
      if (headers.authorization !== `Basic ${btoa("reader:open sesame")}`) return [401];
      const [type, name, actions] = url.searchParams.get("scope").split(":");
      const token = await new SignJWT({
        iss: "test",
        aud: url.searchParams.get("service"),
        access: [{ type, name, actions: [actions] }],
      })
        .setProtectedHeader({ alg: "ES256", x5c: [new X509Certificate(certificate).raw.toString("base64")] })
        .setExpirationTime("5m")
        .sign(createPrivateKey(key));
      return [200, { token }];
    });
    const token = {
      realm: tokens.url,
      service: "svc",
      issuer: "test",
      rootcertbundle: workspace.folder.write("tokens.crt", certificate),
    };
    await expectPasswordNeeded((await startRegistry(workspace, { storage, auth: { token } })).host);
  });
});
