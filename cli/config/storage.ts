import { type StorageLocation, storageConfig } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";

/** A bucket or a folder that an option names. A bucket is reached as `usual` is. */
export function storageNamed(option: string, text: string, usual?: StorageLocation): StorageLocation {
  const { data, error } = storageConfig.safeParse(
    /^\w{2,}:/.test(text) ? { ...usual, folder: undefined, url: text } : { folder: text },
  );
  if (!data) throw new HallpassError("usage", `${option}: ${error.issues[0]?.message}`);
  return data;
}
