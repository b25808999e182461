import { describe, expect, test } from "vitest";
import { parsePipelineConfig } from "../../../cli/config/read.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { Unpacker } from "../../../functions/hosts/aws/deployment.ts";
import { runDispatcher } from "../../../functions/hosts/aws/dispatcher.ts";
import { pack } from "../../../infra/aws/packing.ts";
import { settingsFor } from "../../../rules/catalog/cluster-settings.ts";
import { resolvePath } from "../../../rules/catalog/paths.ts";
import { locationOf } from "../../../schemas/config/source-config.ts";
import { yaml } from "../../support/objects.ts";

const url = "https://git.example.com/platform/allowlists.git";
const ssh = { credentials: "key", knownHosts: "known_hosts" };

function read(sources, rest = {}) {
  const base = { version: 1, nats: { url: "nats://127.0.0.1:1" }, keys: { root: "a", list: "b", signing: "c" } };
  const named = sources.map((source, at) => ({ name: `s${at}`, ...source }));
  return parsePipelineConfig("/fleet/hallpass.yaml", Buffer.from(yaml({ ...base, sources: named, ...rest })));
}
const gitIn = (git) => read([{ git }]).sources[0].git;

test("a URL is enough, and only files are relative to the configuration", () => {
  expect(gitIn({ url })).toEqual({ url, ref: "HEAD", folder: "", pollEvery: 30_000, timeout: 120_000 });
  expect(gitIn({ url, folder: "/a//./b", credentials: "token", ca: "ca", webhookSecretFile: "hook" })).toMatchObject({
    folder: "a/b/",
    credentials: "/fleet/token",
    ca: "/fleet/ca",
    webhookSecretFile: "/fleet/hook",
  });
});

test.each([
  { url: "https://dev.example.com:8443/My%20Team/_git/a" },
  { url: "http://127.0.0.1:8080/a" },
  { url: "http://[::1]/a" },
  { url: "git://localhost/a" },
  { url: "file:///srv/a.git" },
  { url: "ssh://git@git.example.com:2222/~me/a.git", ...ssh },
  { url: "git@git.example.com:platform/a.git", ...ssh },
])("$url is taken", (git) => expect(gitIn(git).url).toBe(git.url));

test.each([
  ...["http://git.example.com/a", "git://git.example.com/a", "http://127.0.0.1.example.com/a"],
  ...["http://127.0.0.1\\@example.com/a", "http://127.0.0.1#@example.com/a", "https:///a", "file://host/a"],
  ...["ext::sh -c id", "fd::0", "a@b::c", "--upload-pack=id", "-a@b:c", "git@-oProxyCommand=id:a", "git@a:-b"],
  ...["ssh://-oProxyCommand=id/a", "ssh://-a@b/c", "ftp://a/b", "/srv/a.git", "https://a/b\n", ""],
])("the URL %j is refused", (url) => expect(() => gitIn({ url, ...ssh })).toThrow(/git\.url: is not valid/));

test.each([
  { git: { url: "https://me:hunter2@git.example.com/a" } },
  { git: { url: "https://hunter2@git.example.com/a" } },
  { git: { url: "https://git.example.com/a?token=hunter2" } },
  { git: { url: "ssh://me:hunter2@git.example.com/a", ...ssh } },
  { git: { url: "me:hunter2@git.example.com:a" } },
  { git: { url, username: "me:hunter2" } },
  { git: { url }, credentials: "hunter2" },
  { url: "https://me:hunter2@git.example.com/a" },
])("a password is refused, and not repeated: %j", (source) => {
  expect(() => read([source])).toThrow(/^(?!.*hunter2).*is not valid/s);
});

test.each(["--upload-pack=id", "+main", "a:b", "a*", "a..b", "main^", "a b", "@{1}", "a\n", ""])(
  "the ref %j is refused",
  (ref) => expect(() => gitIn({ url, ref })).toThrow(/git\.ref.*Give a branch, a tag or a full commit id/),
);

test.each([
  [[{ git: { url, folder: "a/../.." } }], /git\.folder.*from the repository's root/],
  [[{ git: { url }, folder: "a" }], /\.folder.*go under git/],
  [[{ url }], /For a repository, write git:/],
  [[{ git: { url: "git@a.example:b", credentials: "key" } }], /git\.knownHosts: missing/],
  [[{ git: { url: "git@a.example:b", knownHosts: "hosts" } }], /git\.credentials: missing/],
  [[{ git: { url, knownHosts: "hosts" } }], /git\.knownHosts.*not used over https/],
  [[{ git: { url } }, { git: { url, folder: "a" } }], /Keep it apart from the source s0/],
])("%j is refused", (sources, message) => expect(() => read(sources)).toThrow(message));

test("one repository may hold several sources", () => {
  const places = [{ folder: "a" }, { folder: "ab" }, { folder: "a", ref: "next" }];
  expect(read(places.map((place) => ({ git: { url, ...place } }))).sources).toHaveLength(3);
});

test("the worker has one listener", () => {
  const listeners = { gitWebhook: { port: 1 }, gcsPush: { audience: "a", serviceAccounts: ["a"] } };
  expect(() => read([{ git: { url } }], listeners)).toThrow("the host and port of gcsPush");
});

describe("a path", () => {
  const sources = [{ git: { url, folder: "a" }, default: true }, { git: { url, folder: "b" } }, { url: "s3://s2" }];

  test("names a Git source, and is relative to its folder", () => {
    const resolve = (path) => resolvePath(path, read(sources).sources.map(locationOf));
    expect(resolve("git://s1/cni/*").selections).toEqual([
      { source: "s1", path: "cni/", below: true, lead: "git://s1/" },
    ]);
    expect(resolve("cni/a.yaml").selections).toMatchObject([{ source: "s0", path: "cni/a.yaml" }]);
    expect(resolve("git://s2/*").fault.message).toBe("no Git source is named s2");
  });

  test("of a binding reaches clusters in a form that an older agent obeys", () => {
    const bindings = ["git://s0/cni/*", "git://s1/*"].map((path) => ({ path, namespaces: ["a"] }));
    const sent = settingsFor({ name: "prod" }, read(sources, { bindings })).bindings;
    expect(sent.map(({ path }) => path)).toEqual(["gke://cni/*", "git://s1/*"]);
  });
});

test("on AWS, the stack, a function and the dispatcher each refuse a Git source", async () => {
  const [config, message] = [read([{ git: { url } }]), /The source s0 is a Git repository.*Run hallpass worker/];
  expect(() => pack(config)).toThrow(message);
  expect(() => new Unpacker({ version: 1, config, files: {}, secrets: [] })).toThrow(message);
  await expect(runDispatcher(config, silentLog, AbortSignal.abort())).rejects.toThrow(message);
});
