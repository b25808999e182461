import type { FieldError, FieldPath } from "../../schemas/problem.ts";

/** Collects what is wrong with the part of a policy that is being read. */
export class FieldErrors {
  readonly errors: FieldError[];
  readonly warnings: FieldError[];
  readonly path: FieldPath;

  constructor(path: FieldPath = [], errors: FieldError[] = [], warnings: FieldError[] = []) {
    [this.path, this.errors, this.warnings] = [path, errors, warnings];
  }

  at(...steps: PropertyKey[]): FieldErrors {
    return new FieldErrors([...this.path, ...steps], this.errors, this.warnings);
  }

  refuse(message: string, remedy: string): undefined {
    this.errors.push({ path: this.path, message, remedy });
  }

  warn(message: string, remedy: string): void {
    this.warnings.push({ path: this.path, message, remedy });
  }

  /** Reads each item of a list, and keeps those that could be read. */
  each<T, R>(field: string, items: readonly T[], read: (item: T, errors: FieldErrors) => R | R[] | undefined): R[] {
    return items.flatMap((item, position) => read(item, this.at(field, position)) ?? []);
  }
}
