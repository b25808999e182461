import { resolve } from "node:path";
import {
  authorizationConfiguration,
  authorizerConnection,
  authorizerObjects,
} from "../../agents/cluster/install/authorizer.ts";
import { replaceFile } from "../../clients/files/write-file.ts";
import { manifestOf } from "../../clients/kubernetes/resources.ts";
import { certificatesInPem } from "../../clients/tls/keys.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { readAgentConfig } from "../config/read.ts";
import { invalidFile } from "../files/problems.ts";
import { readUpTo } from "../files/read.ts";
import { print } from "../output/print.ts";

export async function authorizerFiles(folder: string, options: { config: string }): Promise<void> {
  const config = await readAgentConfig(options.config);
  const settings = config.authorizer;
  if (!settings) throw invalidFile(options.config, [{ field: "authorizer", message: "missing", remedy: "Add it." }]);
  const ca = certificatesInPem(decodeText(await readUpTo(settings.ca ?? settings.certificate, uploadLimits.bytes)));
  if (!ca)
    throw invalidFile(settings.ca ?? settings.certificate, [
      { message: "it holds no certificate", remedy: "Give one in PEM form." },
    ]);

  const write = (name: string, ...documents: object[]) =>
    replaceFile(resolve(folder, name), writeDocuments(documents), 0o644);
  const connection = write("connection.yaml", authorizerConnection(settings.url, ca));
  const objects = authorizerObjects(config, settings, ca).map(([resource, draft]) => manifestOf(resource, draft));
  print(
    `kube-apiserver --authorization-config=${shellWord(write("authorization.yaml", authorizationConfiguration(connection)))}`,
    `kubectl apply -f ${shellWord(write("objects.yaml", ...objects))}`,
  );
}
