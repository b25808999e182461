/** The fields of a pod's spec, as an API server's own schema has them. */
export async function podSchemaOf(api) {
  const { schemas } = (await api.call({ path: "/openapi/v3/api/v1" })).body.components;
  const resolve = (schema) => {
    const reference = schema.$ref ?? schema.allOf?.[0].$ref;
    return reference ? schemas[reference.split("/").at(-1)] : schema;
  };

  /** `[]` in a path stands for an item of a list. */
  function leavesIn(given, path = []) {
    const schema = resolve(given);
    if (schema.items) return leavesIn(schema.items, [...path, "[]"]);
    if (schema.additionalProperties) return leavesIn(schema.additionalProperties, [...path, "some-key"]);
    if (!schema.properties) return [path];
    return Object.entries(schema.properties).flatMap(([name, field]) => leavesIn(field, [...path, name]));
  }

  /** A value with only what the schema requires. */
  function min(given) {
    const schema = resolve(given);
    if (schema.items) return [];
    if (schema.type !== "object") return { integer: 1, boolean: true }[schema.type] ?? "1";
    // The schema calls the name in a reference optional, and the API server does not.
    const required = [...(schema.required ?? []), ...(schema.properties?.name ? ["name"] : [])];
    return Object.fromEntries(required.map((name) => [name, min(schema.properties[name])]));
  }

  /** A copy in which the field at `path` is different. `pick` chooses among a list's items. */
  function changed(value, path, pick, given = root) {
    const [schema, [step, ...rest]] = [resolve(given), path];
    if (step === undefined) {
      if (schema.type === "boolean") return !value;
      if (schema.type === "object") return { ...value, changed: {} };
      return typeof value === "number" || schema.type === "integer" ? (value ?? 0) + 7 : `7${value ?? ""}`;
    }
    if (step === "[]") {
      const at = value?.length ? pick(value.length) : 0;
      return (value?.length ? value : [undefined]).with(at, changed(value?.[at], rest, pick, schema.items));
    }
    const field = schema.properties?.[step] ?? schema.additionalProperties;
    return { ...(value ?? min(schema)), [step]: changed(value?.[step], rest, pick, field) };
  }

  const root = schemas["io.k8s.api.core.v1.PodSpec"];
  return { fields: leavesIn(root), changed };
}
