import {
  CreateSecretCommand,
  GetSecretValueCommand,
  PutSecretValueCommand,
  ResourceNotFoundException,
  SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import { secretFiles } from "../../schemas/config/aws.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { jsonOrNothing } from "../json.ts";
import { transport } from "./sdk.ts";

/** Secrets Manager, for secrets that each hold some files. No message of ours quotes one. */
export class Secrets {
  readonly #client = new SecretsManagerClient(transport({ requestTimeout: 10_000, throwOnRequestTimeout: true }));

  async read(name: string): Promise<Record<string, string>> {
    const { SecretString = "" } = await this.#client
      .send(new GetSecretValueCommand({ SecretId: name }))
      .catch(explained(name));
    const secret = secretFiles.safeParse(jsonOrNothing(SecretString)).data;
    if (!secret)
      throw new HallpassError("unavailable", `the secret ${name} is not one of ours. Run hallpass secrets push.`);
    return secret.files;
  }

  async write(name: string, files: Record<string, string>): Promise<void> {
    const SecretString = JSON.stringify({ version: 1, files });
    await this.#client
      .send(new PutSecretValueCommand({ SecretId: name, SecretString }))
      .catch((error: unknown) => {
        if (!(error instanceof ResourceNotFoundException)) throw error;
        return this.#client.send(new CreateSecretCommand({ Name: name, SecretString }));
      })
      .catch(explained(name));
  }
}

function explained(name: string): (cause: unknown) => never {
  return (cause) => {
    const remedy =
      cause instanceof ResourceNotFoundException
        ? "Run hallpass secrets push."
        : "Check the AWS region and credentials.";
    throw new HallpassError("unavailable", `the secret ${name}: ${messageOf(cause).replace(/\.$/, "")}. ${remedy}`, {
      cause,
    });
  };
}
