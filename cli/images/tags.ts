import pMap from "p-map";
import { parseImage } from "../../rules/images/reference.ts";
import { repositoryOf } from "../../rules/images/repository.ts";
import { unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { namedRegistries } from "./registries.ts";

/** The digest of each tagged image that is in one of the registries, by the image as it is written. */
export async function resolveTags(images: string[], hosts: readonly string[]): Promise<Map<string, string>> {
  const registries = namedRegistries(hosts);
  const resolveOne = async (image: string): Promise<[string, string][]> => {
    const repository = repositoryOf(image);
    const registry = repository && registries.get(repository.host);
    if (!repository || !registry) return [];
    const { tag = "latest" } = parseImage(image);
    const refuse = (why: string) => new HallpassError("invalid", `Cannot resolve ${printable(image)}: ${why}.`);
    if (!/^\w[\w.-]{0,127}$/.test(tag)) throw refuse("that is not a tag. Correct the manifest");
    const manifest = await registry.manifest(repository.path, tag).catch((error: unknown) => {
      throw refuse(`${messageOf(error)}. Check the registry, and run docker login if it needs that`);
    });
    if (!manifest) throw refuse("its registry has no such tag. Push the image, or correct the manifest");
    return [[image, manifest.digest]];
  };
  return new Map((await pMap(unique(images), resolveOne, { concurrency: 4 })).flat());
}
