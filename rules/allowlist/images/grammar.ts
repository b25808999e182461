// An image reference as a container runtime parses it, in RE2's syntax.

const label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
const component = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";

export const validRepository = `(?:${label}(?:\\.${label})*(?::[0-9]+)?/)?${component}(?:/${component})*`;
export const validTag = "\\w[\\w.-]*";
