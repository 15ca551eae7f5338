/**
 * Records an agent's runs in hbledger, and asks it before the agent acts. It starts the program `hbledger emit`, which
 * classifies, masks, spools and retries. See docs/sdk.md.
 * @module
 */

/// <reference lib="esnext.disposable" preserve="true" />

import { randomUUID } from "node:crypto";
import { Pipe } from "./pipe.js";
import type {
  Action,
  Artifact,
  Call,
  Checkpoint,
  Decision,
  Effect,
  Keyed,
  Options,
  Outcome,
  Phase,
  Place,
  Start,
  Verdict,
  Waiting,
} from "./types.js";
import { Refused } from "./types.js";

export * from "./types.js";

/** A client of the ledger at a server, or else of the one in a data directory. */
export class Ledger implements AsyncDisposable {
  readonly #pipe: Pipe;

  constructor({ server, token, data, program = "hbledger", sync }: Options = {}) {
    const args = [
      "emit",
      ...(server ? ["--server", server] : []),
      ...(data ? ["--data", data] : []),
      ...(sync ? ["--sync"] : []),
    ];
    this.#pipe = new Pipe(program, args, token ? { ...process.env, HBLEDGER_TOKEN: token } : process.env);
  }

  /** Begins a run, and says what it may do. */
  async start({ name, ...fields }: Start = {}): Promise<Run> {
    const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
    const run = name ?? `${time}-${randomUUID().slice(0, 6)}`;
    return this.resume(run, await this.#pipe.ask<Place>("start", { run, ...fields }));
  }

  /** Continues a run that this or another process has started. Give the folders that it started with. */
  resume(name: string, { workspace, home }: Place = {}): Run {
    return new Run(this.#pipe, name, { workspace, home });
  }

  /** Waits until the ledger has all events so far. */
  async flush({ signal, ...fields }: Waiting = {}): Promise<void> {
    await this.#pipe.ask("flush", fields, signal);
  }

  /** Returns whether the ledger has all events. Otherwise they stay in the spool, for the next Ledger. */
  close(): Promise<boolean> {
    return this.#pipe.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}

/**
 * One run. A method that records resolves once the event is safe on disk, and events keep the order of the calls even if those
 * are not awaited. With `await using`, a run that has not been finished ends as Failed.
 */
export class Run implements AsyncDisposable {
  readonly #pipe: Pipe;
  readonly #place: Place;
  #finished = false;

  /** Use {@link Ledger.start} or {@link Ledger.resume}. */
  constructor(
    pipe: Pipe,
    readonly name: string,
    place: Place,
  ) {
    this.#pipe = pipe;
    this.#place = place;
  }

  #ask<T>(op: string, { signal, ...fields }: object & Waiting): Promise<T> {
    return this.#pipe.ask<T>(op, { run: this.name, ...fields }, signal);
  }

  async #record(op: string, fields: object): Promise<void> {
    await this.#ask(op, fields);
  }

  /** Records one side effect. */
  effect(effect: Effect & Keyed): Promise<void> {
    return this.#record("effect", effect);
  }

  /** Records a shell command that has run, and returns all that its text says that it does, masked. */
  async command(command: string, fields: Omit<Call, "command"> & Keyed & { outcome?: Outcome } = {}): Promise<Effect[]> {
    const request: object = { command, ...this.#place, ...fields };
    return (await this.#ask<{ effects: Effect[] }>("command", request)).effects;
  }

  /** Asks what policy says of a call, and records nothing. */
  check(call: Call & Waiting): Promise<Verdict> {
    return this.#ask("check", { ...this.#place, ...call });
  }

  /**
   * Calls act, which makes the call, unless that may not run: then it throws {@link Refused}. It waits for an approver if the
   * call needs one. It records the call as succeeded, as failed if act throws, or as blocked.
   */
  async guard<T>(call: Call & Waiting, act: (verdict: Verdict) => T | PromiseLike<T>): Promise<T> {
    const verdict = await this.#ask<Verdict>("authorize", { ...this.#place, ...call });
    if (!verdict.allowed) throw new Refused(verdict);
    let outcome: Outcome = "blocked";
    try {
      call.signal?.throwIfAborted();
      outcome = "failed";
      const result = await act(verdict);
      outcome = "succeeded";
      return result;
    } finally {
      await this.#record("outcome", { call: verdict.call, outcome });
    }
  }

  /** Asks for approval, and waits for the decision. */
  checkpoint(checkpoint: Checkpoint & Keyed & Waiting): Promise<Decision> {
    return this.#ask("checkpoint", checkpoint);
  }

  /** Waits for the decision on a checkpoint, or for the one that replaces `after`. */
  wait(name: string, { after, ...fields }: Waiting & { after?: Decision } = {}): Promise<Decision> {
    const request = { name, after: after?.position, ...fields };
    return this.#ask("wait", request);
  }

  /** Records a decision that the runtime got by its own means, such as a prompt. */
  decide(decision: { name: string; action: Action; by?: string; comment?: string } & Keyed): Promise<void> {
    return this.#record("decide", decision);
  }

  /** Records something that the run made. */
  artifact(artifact: Artifact & Keyed): Promise<void> {
    return this.#record("artifact", artifact);
  }

  /** Reports a condition, such as EvalFailed. */
  condition(condition: { type: string; message?: string; stage?: string } & Keyed): Promise<void> {
    return this.#record("condition", condition);
  }

  /** Ends the run. */
  finish(phase: Phase = "Completed", fields: Keyed = {}): Promise<void> {
    this.#finished = true;
    return this.#record("finish", { phase, ...fields });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#finished) await this.finish("Failed");
  }
}
