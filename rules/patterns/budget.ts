/** A second or two of work, and many times what two versions of the largest real allowlist take. */
const defaultSteps = 3_000_000;

export class OverBudget extends Error {}

/** A budget for each file, which its allowlists share. */
export function budgetsByFile(): (file: string) => Budget {
  const budgets = new Map<string, Budget>();
  return (file) => {
    const budget = budgets.get(file) ?? new Budget();
    budgets.set(file, budget);
    return budget;
  };
}

/** Bounds a search or a comparison, which patterns can make exponential and two long lists quadratic. */
export class Budget {
  #left: number;
  readonly #whole: Budget | undefined;
  #reserve: Budget | undefined;

  /** What is spent of it is spent of `whole` too. */
  constructor(steps = defaultSteps, whole?: Budget) {
    this.#left = steps;
    this.#whole = whole;
  }

  /** For work that only improves a wording, and so must not use up what the verdict needs. */
  get reserve(): Budget {
    this.#reserve ??= new Budget(defaultSteps / 10);
    return this.#reserve;
  }

  spend(steps: number): void {
    this.#whole?.spend(steps);
    this.#left -= steps;
    if (this.#left < 0) throw new OverBudget();
  }
}

/** Nothing, if the work ran out of budget. */
export function withinBudget<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof OverBudget) return undefined;
    throw error;
  }
}
