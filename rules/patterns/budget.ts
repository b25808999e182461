/** A second or two of work, and many times what two versions of the largest real allowlist take. */
const steps = 3_000_000;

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

/** Bounds a comparison, which two patterns can make exponential and two long lists quadratic. */
export class Budget {
  #left = steps;

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw new OverBudget();
  }
}
