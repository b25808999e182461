import fc from "fast-check";
import { RE2JS } from "re2js";
import { describe, expect, test } from "vitest";
import { lintAllowlist } from "../../../rules/allowlist/lint.ts";
import { parseImage } from "../../../rules/images/reference.ts";
import { checkFile } from "../../../rules/upload/check-file.ts";
import { effort, seeded } from "../../support/arbitrary-pods.ts";
import { allowlist, compiled, digest, generated, mismatches, now, pod, yaml } from "../../support/objects.ts";

const withImage = (image, rest = {}) => allowlist({ entry: { image }, ...rest });
const imageWarnings = (document) =>
  lintAllowlist(compiled(document), now).filter(({ path }) => path.at(-1) === "image");
const warningsOf = (pattern) => imageWarnings(withImage(pattern));
const exampleIn = ({ message }) => /"(.*)"/.exec(message)[1];
const admits = (pattern, image) => mismatches(pod({ container: { image } }), withImage(pattern)).length === 0;

/** Each line is a pattern, and then other columns. */
const rows = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/ {2,}/));

test.each(
  rows(String.raw`
  ^images.corp.net/team/.*$                   images-corp.net/team/other           images\.corp\.net/team/
  ^gcr.io/team/.*$                            gcr-io/team/other                    gcr\.io/team/
  ^gcr\Wio/team/.*$                           gcr-io/team/other                    write \.
  ^(eu|us).gcr\.io/team/.*$                   eu-gcr.io/team/other                 eu\.gcr\.io/team/
  ^[a-z0-9-]+-docker.pkg.dev/team/.*$         other-docker-pkg.dev/team/other      write \.
  ^corp\.net/my.team/.*$                      corp.net/my-team/other               corp\.net/my\.team/
  ^vendor.agent$                              vendor/agent                         write \.
  ^(corp\.net/.*|gcr.io/team/.*)$             gcr-io/team/other                    gcr\.io/team/
  ^corp\.net/team.*$                          corp.net/team-other/other            corp\.net/team/.*
  ^corp\.net/team/?.+$                        corp.net/team-other/other            corp\.net/team/.*
  ^corp\.net/team[^/]*/.*$                    corp.net/team-other/other            corp\.net/team/.*
  ^corp\.net/team[a-z-]*/.*$                  corp.net/team-other/other            corp\.net/team/.*
  ^corp\.net/.*team/.*$                       corp.net/otherteam/other             no wildcard
  ^corp\.net/(team/)?.*$                      corp.net/other/other                 optional part
  ^corp\.net/(team)?.*$                       corp.net/other/other                 corp\.net/team/.*
  ^corp\.net/(.*/)?team/agent$                corp.net/other/team/agent            optional part
  ^corp\.net.*$                               corp.net.other.example/other         corp\.net/.*
  ^corp\.net[^/]*/team/.*$                    corp.net.other.example/team/other    Name the registry
  ^corp\.net:.*/team/.*$                      corp.net:5000/other/team/other       no wildcard
  ^corp\.net/?team/.*$                        corp.netteam/other                   optional part
  ^corp\.[a-z]+/team/.*$                      corp.other/team/other                no wildcard
  ^corp[0-9]*\.net/team/.*$                   corp5000.net/team/other              no wildcard
  ^(eu|us)?\.?gcr\.io/team/.*$                eugcr.io/team/other                  optional part
  ^.*\.gcr\.io/team/.*$                       other.example/other.gcr.io/team/other  [a-z0-9-]+\.
  ^.*gcr\.io/team/.*$                         other.example/gcr.io/team/other      [a-z0-9-]+\.
  ^[^/]*gcr\.io/team/.*$                      othergcr.io/team/other               [a-z0-9-]+\.
  ^.*.dkr.ecr.eu-west-1.amazonaws.com/a/.*$   other.example/dkr-ecr-eu-west-1-amazonaws-com/a/other  write \.
  ^[a-z]+\.co\.uk/team/.*$                    other.co.uk/team/other               no wildcard
  ^[a-z]+\.azurecr\.io/team/.*$               other.azurecr.io/team/other          register an account
  ^\d+\.dkr\.ecr\.r\.amazonaws\.com/team/.*$  5000.dkr.ecr.r.amazonaws.com/team/other  register an account
  ^[^/]+\.amazonaws\.com/agent$               other.amazonaws.com/agent            register an account
  ^\d+\.dkr-ecr\.r\.on\.aws/agent$            5000.dkr-ecr.r.on.aws/agent          register an account
  ^ghcr\.io/[^/]+/agent$                      ghcr.io/other/agent                  register an owner
  ^docker\.io/.*$                             docker.io/other/other                register an owner
  ^eu-docker\.pkg\.dev/\w+/apps/agent$        eu-docker.pkg.dev/other/apps/agent   register an owner
  ^team[0-9]+/agent$                          team5000/agent                       register an owner
  ^quay\.io/team-[a-z]+/agent$                quay.io/team-other/agent             quay\.io/team-(one|two)/
  ^corp\.net/team-.*$                         corp.net/team-other/other            corp\.net/team-(one|two)/
  ^corp\.net.team/agent$                      corp.netxteam/agent                  / for a slash
  ^corp\.net/team.agent$                      corp.net/team/agent                  / for a slash
  ^.*-docker\.pkg\.dev/team/a$                other.example/other-docker.pkg.dev/team/a  matches a slash too
  ^1\.dkr\.ecr\.[^.]+\.amazonaws\.com/a$      1.dkr.ecr.other/other.amazonaws.com/a  matches a slash too
  ^shipper:1.*$                               shipper:15000/other                  plain repository, "shipper"
  ^corp\.net/agent(:v1|:v2)?$                 corp.net/agent:other                 containerImageDigests
  ^shipper(:[0-9.]+)?$                        shipper:other                        containerImageDigests
  ^.*/agent$                                  other.example/agent                  Name the registry
  ^[a-z]+/agent$                              other/agent                          no wildcard
  ^\S+$                                       other.example/image                  Name the registry
  ^a/x|b/y$                                   b/y                                  parentheses
  ^corp\.net/team/agent|sidecar$              sidecar                              parentheses
  ^(corp\.net/)?team/agent$                   team/agent                           host is optional
  ^(corp\.net/team/)?agent$                   agent                                host is optional
  ^shipper:.*$                                shipper:5000/other                   plain repository, "shipper"
  ^shipper(:.+)?$                             shipper:5000/other                   plain repository, "shipper"
  ^vendor.*$                                  vendor.other.example/other           vendor/.*
  ^(?i)vendor/agent$                          VENDOR/agent                         lower case
`),
)("%s admits %s", (pattern, image, remedy) => {
  expect(warningsOf(pattern).map((it) => [exampleIn(it), it.remedy])).toEqual([
    [image, expect.stringContaining(remedy)],
  ]);
  expect(admits(pattern, image)).toBe(true);
});

test.each(
  rows(String.raw`
  ^corp\.net/team/.*$
  ^corp[.]net/team(/.*)?$
  ^\Qcorp.net/team/\E.*$
  ^(?i)corp\.net/team/.*$
  ^corp\.net/.*$
  ^corp\.net/..*$
  ^corp\.net/[^/]+/agent$
  ^corp\.net/[a-z]+(/[a-z]+)*$
  ^corp\.net/team-[a-z]+/.*$
  ^corp\.net/team[0-9]+/.*$
  ^corp\.net/team/my.agent$
  ^corp\.net/agent[^/]*$
  ^corp\.net/agent(:.*)?$
  ^corp\.net/agent(:[a-z0-9.-]+)?$
  ^ghcr\.io/team-(a|b)/.*$
  ^k8s\.gcr\.io/.*$
  ^corp\.net(:[0-9]+)?/team/.*$
  ^corp\.net:5000/team/agent.+$
  ^(eu|us)\.gcr\.io/team/.*$
  ^([a-z]+\.)*gcr\.io/team/.*$
  ^[^/]*\.gcr\.io/team/.*$
  ^[a-z]+\.corp\.co\.uk/team/.*$
  ^[a-z0-9-]+-docker\.pkg\.dev/team/.*$
  ^[a-z]{2,20}-[a-z]{2,20}[0-9]-docker\.pkg\.dev/team/.*$
  ^123456789012\.dkr\.ecr\.[a-z0-9-]+\.amazonaws\.com/team/.*$
  ^(docker\.io/)?(library/)?nginx$
  ^(docker\.io/|gcr\.io/)?team/agent$
  ^(gcr\.io/vendor|vendor)/agent$
  ^corp\.net/a/b$|^c/d$
  ^corp\.net/team/a|quay\.io/team/b$
  ^vendor/.*$
  ^agent-[a-z]+$
  ^agent(:[^/]*)?$
  ^localhost:[0-9]+/team/.*$
  ^10\.0\.0\.[0-9]+:5000/.*$
`),
)("%s is as wide as it looks", (pattern) => {
  expect(warningsOf(pattern)).toEqual([]);
});

test.each(["corp\\.net/team/.*", "(?i)^corp\\.net/a$", "corp.net/team/*"])(
  "%s is no pattern, and is warned of",
  (text) => {
    expect(warningsOf(text)).toMatchObject([{ remedy: "A pattern starts with ^ and ends with $." }]);
  },
);

describe("a pattern that needs a tag", () => {
  test.each(
    rows(String.raw`
    ^corp\.net/shipper:.*$                   corp.net/shipper
    ^vendor/shipper:v[0-9]+\.[0-9]+$         vendor/shipper
    ^shipper:[^/]+$                          shipper
    ^corp\.net:5000/team/.*:stable$          corp.net:5000/team/image
    ^corp\.net/(a(:.*)?|b:.*)$               corp.net/b
  `),
  )("%s refuses a digest of %s", (pattern, repository) => {
    const [warning, ...others] = warningsOf(pattern);
    const [tagged] = exampleIn(warning).split("@");
    expect([warning.remedy, others]).toEqual([expect.stringContaining(`plain repository "${repository}"`), []]);
    const pinned = `${tagged}@${digest("a")}`;
    expect([admits(pattern, tagged), admits(pattern, pinned), admits(repository, pinned)]).toEqual([true, false, true]);
  });

  test("is fine beside listed digests", () => {
    const containerImageDigests = [{ containerName: "main", imageDigests: [digest("a")] }];
    expect(imageWarnings(withImage("^corp\\.net/shipper:v1.*$", { containerImageDigests }))).toEqual([]);
  });
});

test("of many ways to write one host and owner, just those that admit another are warned of, with such an image", () => {
  const often = (usual, ...others) =>
    fc.oneof({ arbitrary: fc.constant(usual), weight: 3 }, fc.constantFrom(...others));
  const patterns = fc
    .tuple(
      often("", ".*", "[^/]*", "[a-z]*", "(.*/)?", "([a-z]+\\.)?", "[^/]+\\.", ".+\\.", "(?i)"),
      fc.constant("r"),
      often("\\.", ".", "[.]", "\\.?", "\\W", ".*", "[^/]"),
      fc.constant("io"),
      often("", ".*", "[^/]*", "(:[0-9]+)?", "(:.*)?", "[a-z]?"),
      often("/", "\\/", "[/]"),
      often("t/", "t", "t/?", "(t/)?", "t[^/]*/", "t[a-z]*/", "t.?/", ".*t/", "[^/]*t/", "(.*/)?t/", "\\w*t\\w*/"),
      fc.constantFrom(".*", ".+", "a", "a(:.*)?", "[a-z/]+"),
    )
    .map((parts) => `^${parts.join("")}$`);
  const choices = [
    ["", "x", "x.", "x/", "x.x/x."],
    ["r.io", "r-io", "rio", "r/io"],
    ["", "x", ".x", ":1", ":1/x"],
    ["/", "/x", "/x/"],
    ["t/a", "tx/a", "ta"],
  ];
  const isOwn = (image) => /^([^/]*\.)?r\.io(:\d+)?\/t\//i.test(image);
  const hasOwner = (image) => parseImage(image).canonical.split("/").length > 2;
  const isValid = (image) => /^([a-z0-9.-]+(:\d+)?\/)?[a-z0-9]+([./-][a-z0-9]+)*$/i.test(image);
  const strangers = choices
    .reduce((starts, ends) => starts.flatMap((start) => ends.map((end) => start + end)))
    .filter((it) => isValid(it) && hasOwner(it) && !isOwn(it));

  const outcomes = new Set();
  fc.assert(
    fc.property(patterns, (pattern) => {
      const [warning] = warningsOf(pattern);
      outcomes.add(warning === undefined);
      const regex = RE2JS.compile(pattern);
      if (!warning) return void expect(strangers.filter((it) => regex.testExact(it))).toEqual([]);
      const image = exampleIn(warning);
      expect([isValid(image), admits(pattern, image), isOwn(image)], image).toEqual([true, true, false]);
    }),
    { ...seeded, numRuns: 100 * effort },
  );
  expect(outcomes.size).toBe(2);
});

describe("what cannot be told is said", () => {
  const cannotTell = { message: expect.stringContaining("could not be told") };

  test.each([
    ["too many states", "^corp\\.net/[a-z/]*a[a-z/]{40}$"],
    ["too many hosts", `^${"(ab|cd)".repeat(40)}\\.net/team/.*$`],
    ["an example that does not match", "^corp\\.net\\B.*$"],
  ])("of a pattern with %s", (_, pattern) => {
    expect(warningsOf(pattern)).toMatchObject([cannotTell]);
  });

  test("of one intricate pattern, and not of the next in its file", () => {
    const documents = [withImage("^.*a.{40}$", { name: "a" }), withImage("^gcr.io/team/.*$", { name: "b" })];
    const found = checkFile(Buffer.from(yaml(...documents)), now).documents.map(({ warnings }) => warnings.at(-1));
    expect(found).toMatchObject([cannotTell, { message: expect.stringContaining("gcr-io/team") }]);
  });
});

test.each([{}, { anyTag: true }, { strict: true }])(
  "generate writes no image that is warned of, with %j",
  (options) => {
    for (const image of ["shipper:1", "gcr.io/team/a", `corp.net:5000/a:1@${digest("a")}`])
      expect(imageWarnings(generated(pod({ container: { image } }), options)), image).toEqual([]);
  },
);
