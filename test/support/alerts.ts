import { readFileSync } from "node:fs";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { documentsIn } from "./objects.ts";
import { Scratch } from "./scratch.ts";

const [chartRules] = documentsIn(readFileSync("infra/chart/alerts.yaml"));

/** Runs `promtool test rules`. `series` gives each its values in promtool's notation, one a minute from the time 0. */
export async function testRules(series: Record<string, string>, checks: object, rules = chartRules) {
  const scratch = new Scratch();
  try {
    const input_series = Object.entries(series).map(([series, values]) => ({ series, values }));
    const rule_files = [scratch.write("rules.json", JSON.stringify(rules))];
    const tests = [{ interval: "1m", input_series, ...checks }];
    const file = scratch.write("test.json", JSON.stringify({ rule_files, evaluation_interval: "1m", tests }));
    const { status, stdout, stderr } = await runToEnd(installedProgram("promtool"), ["test", "rules", file]);
    return { status, output: stdout + stderr };
  } finally {
    scratch.remove();
  }
}

/** The names of the alerts that fire at a minute, sorted, and once for each instance of one. */
export async function alertsAt(minute: number, series: Record<string, string>, rules = chartRules) {
  // promtool only compares. So it is told to expect none, and lists those that it got.
  const none = { expr: 'ALERTS{alertstate="firing"}', eval_time: `${minute}m`, exp_samples: [] };
  const { status, output } = await testRules(series, { promql_expr_test: [none] }, rules);
  const names = [...output.matchAll(/alertname="(\w+)"/g)].map(([, name]) => name);
  if (status !== 0 && names.length === 0) throw new Error(output);
  return names.sort();
}

/**
 * The chart's alerts that fire on the text of a cluster agent's /metrics, just now scraped. Its gauges are taken to have
 * stood still for `minutes`, and its counters to have risen from 0 in the last of them. It needs the program promtool.
 */
export function alertsFor(scrape: string, minutes = 0) {
  const origin = Date.now() / 1000 - minutes * 60;
  const samples = [...scrape.matchAll(/^((hallpass_\w+|process_start_time_seconds)(?:\{.*\})?) (\S+)$/gm)];
  const series = samples.map(([, series, name, text]) => {
    // promtool's clock starts at 0.
    const value = /_time(stamp)?_seconds$/.test(name) && Number(text) > 0 ? Math.round(Number(text) - origin) : text;
    const earlier = name.endsWith("_total") ? 0 : value;
    return [series, [...Array(minutes).fill(earlier), value].join(" ")];
  });
  return alertsAt(minutes, Object.fromEntries(series));
}
