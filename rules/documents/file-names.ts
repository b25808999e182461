/** Whether a file in a bucket or a folder is one to read. */
export function isDocumentFile(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name);
}
