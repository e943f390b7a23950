// `make lint-ui` writes the schema from web/openapi.yaml, so the type checker holds the page to the API.
import type { components } from "../../generated/schema";

export type Api = components["schemas"];

export type Alert = Api["Alert"];
export type Clock = Api["Clock"];
export type Config = Api["Config"];
export type Hop = Api["Hop"];
export type Incident = Api["Incident"];
export type Journey = Api["Journey"];
export type Latency = Api["Latency"];
export type Live = Api["Live"];
export type Order = Api["Order"];
export type Origin = Api["Origin"];
export type PathConfig = Config["paths"][number];
export type Shard = NonNullable<Live["shards"]>[number];
