import { HallpassError } from "../../schemas/errors.ts";
import { type Place, placeConfig } from "../../schemas/source-config.ts";

/** A bucket or a folder that an option names. A bucket is reached as `usual` is. */
export function placeNamed(option: string, text: string, usual?: Place): Place {
  const { data, error } = placeConfig.safeParse(
    /^\w{2,}:/.test(text) ? { ...usual, folder: undefined, url: text } : { folder: text },
  );
  if (!data) throw new HallpassError("usage", `${option}: ${error.issues[0]?.message}`);
  return data;
}
