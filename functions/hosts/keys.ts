import { readFile } from "node:fs/promises";
import { type PipelineKeys, pipelineKeysFrom } from "../../rules/catalog/pipeline-keys.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";

export async function readPipelineKeys({ keys }: PipelineConfig, signs = true): Promise<PipelineKeys> {
  const read = async (name: string) => ({ name, text: await readText(name) });
  return pipelineKeysFrom({
    root: await read(keys.root),
    list: await read(keys.list),
    signing: signs ? await read(keys.signing) : undefined,
  });
}

export async function readText(file: string): Promise<string> {
  return decodeText(await readFile(file));
}
