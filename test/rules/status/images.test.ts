import { expect, test } from "vitest";
import { imageStatuses } from "../../../rules/status/images.ts";
import { allowlist, compiled, digest, image } from "../../support/objects.ts";

const listed = { containerImageDigests: [{ containerName: "main", imageDigests: [digest("a")] }] };
const found = { repository: image, digest: digest("a"), children: [] };
const pinned = { entry: { image: `${image}@${digest("a")}` } };

test.each([
  [{}, [], "name"],
  [listed, [found], "name"],
  [{ ...listed, annotations: { "hallpass.io/strict": "true" } }, [found], "verified digest"],
  [pinned, [], "unchecked digest"],
  [pinned, [{ ...found, repository: "example.com/other" }], "unchecked digest"],
  [pinned, [found], "verified digest"],
  [pinned, [{ ...found, signedBy: "k" }], "signed digest"],
])("an entry is shown by the weakest way in which it admits an image (%#)", (fields, verified, admittedBy) => {
  expect(imageStatuses(compiled(allowlist(fields)), verified)).toMatchObject([{ admittedBy }]);
});
