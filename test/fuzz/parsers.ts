import { credentials } from "./parsers/credentials.ts";
import { documents } from "./parsers/documents.ts";
import { engines } from "./parsers/engines.ts";
import { git } from "./parsers/git.ts";
import { inventory } from "./parsers/inventory.ts";
import { nodes } from "./parsers/nodes.ts";
import { signatures } from "./parsers/signatures.ts";
import { stored } from "./parsers/stored.ts";

export const parsers = {
  ...credentials,
  ...documents,
  ...engines,
  ...git,
  ...inventory,
  ...nodes,
  ...signatures,
  ...stored,
};
