import { type Content, type Entry, entry } from "../../schemas/records/catalog.ts";
import { parseJson, type Signed, uncheckedPayload } from "./envelope.ts";

/** A file's documents are mostly read one after another. */
let lastRead: { bytes: Uint8Array; documents: Content["documents"] } | undefined;

/** The same entry, which reads each document from its verified bytes when asked, and so does not hold it twice. It has no warnings. */
export function lazyEntry({ value, keyId, bytes }: Signed<Entry>): Signed<Entry> {
  if (!value.content) return { value, keyId, bytes };
  lastRead = { bytes, documents: value.content.documents };
  const documents = value.content.documents.map(
    ({ kind, name }, position) => new LazyDocument(kind, name, bytes, position),
  );
  return { value: { ...value, content: { ...value.content, documents, warnings: [] } }, keyId, bytes };
}

class LazyDocument {
  readonly kind: string;
  readonly name: string;
  readonly #bytes: Uint8Array;
  readonly #position: number;

  constructor(kind: string, name: string, bytes: Uint8Array, position: number) {
    this.kind = kind;
    this.name = name;
    this.#bytes = bytes;
    this.#position = position;
  }

  get body(): unknown {
    const bytes = this.#bytes;
    if (lastRead?.bytes !== bytes) {
      const payload = uncheckedPayload(bytes);
      lastRead = { bytes, documents: parseJson(entry, payload, "an entry").content?.documents ?? [] };
    }
    return lastRead.documents[this.#position]?.body;
  }
}
