import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { LedgerError } from "./types.js";

/** In a row, with no answer between them. */
const maxRestarts = 10;
const couldNotRun = 2;
const waitingOps = ["check", "authorize", "checkpoint", "wait", "flush"];

interface Request {
  op: string;
  line: string;
  cancelled: boolean;
  resolve(answer: unknown): void;
  reject(error: Error): void;
}

interface Answer {
  id: number;
  ok: boolean;
  error: { code: string; message: string };
}

/** Returns nothing for any other line, such as what a wrapper script prints. */
function parseAnswer(line: string): Answer | undefined {
  try {
    const answer = JSON.parse(line) as Answer;
    return typeof answer.id === "number" ? answer : undefined;
  } catch {
    return undefined;
  }
}

/** The process `hbledger emit`. If it dies, another is started and gets the requests that have no answers. */
export class Pipe {
  readonly #program: string;
  readonly #args: string[];
  readonly #env: Record<string, string | undefined>;
  readonly #prefix = randomUUID().slice(-12);
  readonly #pending = new Map<number, Request>();
  readonly #ended: Promise<boolean>;
  #end: (delivered: boolean) => void = () => {};
  #child: ChildProcess;
  #count = 0;
  #restarts = 0;
  #closing = false;
  #failure: LedgerError | undefined;

  constructor(program: string, args: string[], env: Record<string, string | undefined>) {
    this.#program = program;
    this.#args = args;
    this.#env = env;
    this.#ended = new Promise((resolve) => {
      this.#end = resolve;
    });
    this.#child = this.#start();
    this.#holdProgramOpen();
  }

  #start(): ChildProcess {
    // In a session of its own it outlives Ctrl-C, and records how the run ends.
    const detached = process.platform !== "win32";
    const child = spawn(this.#program, this.#args, { env: this.#env, stdio: ["pipe", "pipe", "inherit"], detached });
    let rest = "";
    let answered = false;
    child.on("error", (error) => this.#fail(`cannot start it: ${error.message}; put it on PATH, or give \`program\``));
    child.on("close", (status) => this.#restartOrEnd(status, answered));
    child.stdin?.on("error", () => {}); // the process has died, and "close" follows
    child.stdout?.setEncoding("utf8").on("data", (text: string) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        const answer = parseAnswer(line);
        if (!answer) continue;
        answered = true;
        this.#take(answer);
      }
    });
    return child;
  }

  #take({ id, ok, ...answer }: Answer): void {
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    this.#restarts = 0;
    if (ok) request?.resolve(answer);
    else request?.reject(new LedgerError(answer.error.code, answer.error.message));
    if (this.#pending.size === 0) this.#holdProgramOpen();
  }

  /** A program that forgets to close its ledger still ends. The process then delivers what it has by itself. */
  #holdProgramOpen(): void {
    const hold = this.#pending.size > 0 || this.#closing;
    for (const handle of [this.#child, this.#child.stdin as Socket | null, this.#child.stdout as Socket | null]) {
      if (hold) handle?.ref();
      else handle?.unref();
    }
  }

  /** Starts the next process, which also delivers what the last one left in its spool. */
  #restartOrEnd(status: number | null, answered: boolean): void {
    if (this.#failure) return;
    if (this.#closing && status !== null && this.#pending.size === 0) {
      this.#end(status !== couldNotRun);
      return;
    }
    if ((status === couldNotRun && !answered) || ++this.#restarts > maxRestarts) {
      this.#fail(`it ended with the status ${status}; standard error says why`);
      return;
    }
    this.#child = this.#start();
    for (const [id, request] of this.#pending) {
      if (request.cancelled) this.#take({ id, ok: false, error: { code: "cancelled", message: "the request was cancelled" } });
      else this.#child.stdin?.write(request.line);
    }
    if (this.#closing) this.#child.stdin?.end();
    this.#holdProgramOpen();
  }

  #fail(cause: string): void {
    this.#failure ??= new LedgerError("failed", `\`hbledger emit\` does not run: ${cause}`);
    for (const request of this.#pending.values()) request.reject(this.#failure);
    this.#pending.clear();
    this.#end(false);
  }

  /** If signal aborts, a request that waits is answered at once. */
  async ask<T>(op: string, fields: object, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.#failure || this.#closing) throw this.#failure ?? new LedgerError("cancelled", "the ledger is closed");
    const reserved = ["id", "op"].find((name) => name in fields);
    if (reserved) throw new LedgerError("invalid", `there is no field ${reserved}; a tool call's id goes in call`);
    const id = ++this.#count;
    const key = ("key" in fields && fields.key) || `${this.#prefix}.${id}`;
    const line = `${JSON.stringify({ id, op, ...fields, key })}\n`;
    const cancel = () => this.#cancel(id);
    signal?.addEventListener("abort", cancel);
    try {
      return (await new Promise((resolve, reject) => {
        this.#pending.set(id, { op, line, cancelled: false, resolve, reject });
        if (this.#pending.size === 1) this.#holdProgramOpen();
        this.#child.stdin?.write(line);
      })) as T;
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  #cancel(id: number): void {
    const request = this.#pending.get(id);
    if (!request || !waitingOps.includes(request.op)) return;
    request.cancelled = true;
    this.ask("cancel", { request: id }).catch(() => {}); // the request itself hears of a failure
  }

  close(): Promise<boolean> {
    for (const id of [...this.#pending.keys()]) this.#cancel(id);
    this.#closing = true;
    this.#child.stdin?.end();
    this.#holdProgramOpen();
    return this.#ended;
  }
}
