import type { StoredMessage } from "./stream-reader.ts";
import type { StreamTail } from "./stream-tail.ts";
/** The messages of several streams: what is stored already in the order of its storing, and then each as it comes. */
export async function* mergeTails(
  tails: StreamTail[],
  { since, follow = true }: { since?: Date; follow?: boolean },
): AsyncIterable<StoredMessage> {
  const [only] = tails;
  if (only && tails.length === 1) return yield* only.messages(follow);
  if (since) yield* inOrder(tails.map((tail) => tail.messages(false)));
  if (follow) yield* asTheyCome(tails.map((tail) => tail.messages(true)));
}

type Source = AsyncGenerator<StoredMessage>;

async function* inOrder(sources: Source[]): Source {
  const heads = new Map<Source, StoredMessage>();
  const advance = async (source: Source) => {
    const { done, value } = await source.next();
    if (done) heads.delete(source);
    else heads.set(source, value);
  };
  await Promise.all(sources.map(advance));
  while (heads.size > 0) {
    const [source, message] = [...heads].reduce((a, b) => (Date.parse(b[1].stamp) < Date.parse(a[1].stamp) ? b : a));
    yield message;
    await advance(source);
  }
}

/** `Promise.race` would leave something behind on the quiet source for each message of the busy one. */
async function* asTheyCome(sources: Source[]): Source {
  const ready: { source: Source; next: Promise<IteratorResult<StoredMessage>> }[] = [];
  let wake = () => {};
  const ask = (source: Source) => {
    const next = source.next();
    const note = () => ready.push({ source, next }) && wake();
    next.then(note, note);
  };
  sources.forEach(ask);
  for (let open = sources.length; open > 0; ) {
    if (ready.length === 0) await new Promise<void>((resolve) => (wake = resolve));
    for (const { source, next } of ready.splice(0)) {
      const { done, value } = await next;
      if (done) open--;
      else {
        yield value;
        ask(source);
      }
    }
  }
}
