import { EventEmitter } from "node:events";

/** One value, which a controller sets and others watch. */
export class Latest<T> extends EventEmitter<{ change: [] }> {
  current: T | undefined;

  set(value: T): void {
    this.current = value;
    this.emit("change");
  }
}
