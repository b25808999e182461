/** Somewhere that the example can be played. Each step prints what it does. */
export interface DemoTarget {
  onlyWarns: boolean;
  /** Submits a manifest, and returns the objection to it, if there is one. */
  submit(manifest: string): Promise<string | undefined>;
  /** Submits a Pod as someone who may edit the namespace. It is absent where there can be no such user. */
  submitAsEditor?(manifest: string): Promise<string | undefined>;
  /** Uploads the allowlist, and returns when admission has it. */
  install(): Promise<void>;
}
