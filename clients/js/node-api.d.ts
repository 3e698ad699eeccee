// The part of Node that this package uses. Not every build of Node comes with @types/node.

declare module "node:net" {
  export interface Socket {
    allowHalfOpen: boolean;
    authorizationError?: string | null;
    on(event: "data", listener: (chunk: Uint8Array) => void): this;
    on(event: "error", listener: (error: Error) => void): this;
    on(event: "end" | "close", listener: () => void): this;
    write(data: Uint8Array): boolean;
    end(data: Uint8Array, done: () => void): this;
    unshift(data: Uint8Array): void;
    cork(): void;
    uncork(): void;
    destroy(): this;
    ref(): this;
    unref(): this;
    setNoDelay(enabled: boolean): this;
  }
}

declare module "node:http" {
  import { Socket } from "node:net";

  export interface Response {
    statusCode: number;
    headers: Record<string, string | undefined>;
    setEncoding(encoding: "utf8"): this;
    on(event: "data", listener: (text: string) => void): this;
    on(event: "close", listener: () => void): this;
  }
  export interface Request {
    socket: Socket | null;
    on(
      event: "upgrade",
      listener: (reply: Response, socket: Socket, rest: Uint8Array) => void,
    ): this;
    on(event: "response", listener: (reply: Response) => void): this;
    on(event: "error", listener: (error: Error & { code?: string }) => void): this;
  }
  export function get(url: string, options: object): Request;
}

declare module "node:https" {
  export { get } from "node:http";
}

declare module "node:path" {
  export function resolve(...parts: string[]): string;
}

declare module "node:crypto" {
  export class X509Certificate {
    constructor(pem: string);
  }
  interface Hash {
    update(text: string): Hash;
    digest(encoding: "base64"): string;
  }
  export function createHash(algorithm: string): Hash;
  export function randomBytes(size: number): { toString(encoding: "base64"): string };
}

declare module "node:fs/promises" {
  export function lstat(path: string): Promise<{ uid: number }>;
  export function readFile(path: string, encoding: "utf8"): Promise<string>;
}

declare module "node:process" {
  const process: {
    env: Record<string, string | undefined>;
    exitCode: number | undefined;
    cwd(): string;
    geteuid(): number;
    on(event: "exit", listener: () => void): void;
  };
  export default process;
}
