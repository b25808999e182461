import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";

export const corpusPath = (path: string) => resolve(process.env.HALLPASS_CORPUS ?? "", path);

export const corpusFiles = (folder: string) => readdirSync(corpusPath(folder)).map((name) => `${folder}/${name}`);

export function corpusTable(path: string): Record<string, string>[] {
  const [header, ...rows] = readFileSync(corpusPath(path), "utf8").trim().split("\n");
  const columns = header.split("\t");
  return rows.map((row) => Object.fromEntries(row.split("\t").map((cell, at) => [columns[at], cell])));
}

export const listIn = (cell: string) => (cell === "-" ? [] : cell.split(","));
