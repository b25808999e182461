import { generated, image, meshed, pod } from "./objects.ts";

/** Many allowlists that share an image. The one of each number admits only the pod of that number. */
function crowd(podWith: (mark: string) => object, { edit = (_document) => {}, ...options } = {}) {
  const mark = "x0mark0x";
  let text: string;
  return {
    pod: (at: number) => {
      const object = podWith(`n${at}`);
      return { ...object, metadata: { ...object.metadata, name: `pod-${at}` } };
    },
    allowlist(at: number) {
      if (!text) {
        const document = generated(podWith(mark), options);
        edit(document);
        text = JSON.stringify(document);
      }
      const document = JSON.parse(text.replaceAll(mark, `n${at}`));
      return { ...document, metadata: { ...document.metadata, name: `agent-${at}` } };
    },
  };
}

function agent({ tag = "1", arg = "a", value = "a", path = "a", ...fields } = {}) {
  return pod({
    container: {
      image: `${image}:${tag}`,
      args: ["--verbose", `--id=${arg}`],
      env: [{ name: "CLUSTER", value }],
      volumeMounts: [{ name: "data", mountPath: "/data" }],
    },
    volumes: [{ name: "data", hostPath: { path: `/var/lib/${path}` } }],
    ...fields,
  });
}

const annotationsOf = ({ metadata }) => metadata.annotations;
const inAnyNamespace = (document) => delete annotationsOf(document)["hallpass.io/namespaces"];
const asVendors = (document) => inAnyNamespace(document) && delete annotationsOf(document)["hallpass.io/exact"];
const withPattern = (document) =>
  asVendors(document) && Object.assign(document.matchingCriteria.containers[0], { image: "^(.*/)?agent(:.*)?$" });

export const crowds = {
  "exact allowlists that differ in the tag": crowd((tag) => agent({ tag })),
  "exact allowlists that differ in an argument": crowd((arg) => agent({ arg })),
  "exact allowlists that differ in a variable's value": crowd((value) => agent({ value })),
  "exact allowlists that differ in the service account": crowd((name) => agent({ serviceAccountName: name }), {
    edit: (document) => Object.assign(annotationsOf(document), { "hallpass.io/service-accounts": "x0mark0x" }),
  }),
  "exact allowlists that differ in a host path": crowd((path) => agent({ path })),
  "exact allowlists for any namespace and tag": crowd((value) => agent({ value }), {
    anyTag: true,
    edit: inAnyNamespace,
  }),
  "vendors' allowlists that differ in an argument": crowd((arg) => agent({ arg }), { edit: asVendors }),
  "vendors' allowlists that share an image pattern": crowd((path) => agent({ path }), { edit: withPattern }),
  "sidecar allowlists that differ in the namespace": crowd((namespace) => meshed({ metadata: { namespace } }), {
    sidecars: ["mesh-init"],
  }),
};
