// The package's public surface. Nothing else in it is for importing.

export { type SubscribeOptions, subscribe } from "./clients/nats/subscribe.ts";
export { type ErrorCode, HallpassError } from "./schemas/errors.ts";
export { type EventName, eventNames } from "./schemas/messages/event-names.ts";
export type { EventData, HallpassEvent } from "./schemas/messages/events.ts";
export { type JsonSchemaName, jsonSchemas } from "./schemas/output/json-schemas.ts";
export type { FleetStatus } from "./schemas/output/status.ts";
