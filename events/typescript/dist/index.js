/**
 * Records an agent's runs in hbledger, and asks it before the agent acts. It starts the program `hbledger emit`, which
 * classifies, masks, spools and retries. See docs/sdk.md.
 * @module
 */
/// <reference lib="esnext.disposable" preserve="true" />
import { randomUUID } from "node:crypto";
import { Pipe } from "./pipe.js";
import { Refused } from "./types.js";
export * from "./types.js";
/** A client of the ledger at a server, or else of the one in a data directory. */
export class Ledger {
    #pipe;
    constructor({ server, token, data, program = "hbledger", sync } = {}) {
        const args = [
            "emit",
            ...(server ? ["--server", server] : []),
            ...(data ? ["--data", data] : []),
            ...(sync ? ["--sync"] : []),
        ];
        this.#pipe = new Pipe(program, args, token ? { ...process.env, HBLEDGER_TOKEN: token } : process.env);
    }
    /** Begins a run, and says what it may do. */
    async start({ name, ...fields } = {}) {
        const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
        const run = name ?? `${time}-${randomUUID().slice(0, 6)}`;
        return this.resume(run, await this.#pipe.ask("start", { run, ...fields }));
    }
    /** Continues a run that this or another process has started. Give the folders that it started with. */
    resume(name, { workspace, home } = {}) {
        return new Run(this.#pipe, name, { workspace, home });
    }
    /** Waits until the ledger has all events so far. */
    async flush({ signal, ...fields } = {}) {
        await this.#pipe.ask("flush", fields, signal);
    }
    /** Returns whether the ledger has all events. Otherwise they stay in the spool, for the next Ledger. */
    close() {
        return this.#pipe.close();
    }
    async [Symbol.asyncDispose]() {
        await this.close();
    }
}
/**
 * One run. A method that records resolves once the event is safe on disk, and events keep the order of the calls even if those
 * are not awaited. With `await using`, a run that has not been finished ends as Failed.
 */
export class Run {
    name;
    #pipe;
    #place;
    #finished = false;
    /** Use {@link Ledger.start} or {@link Ledger.resume}. */
    constructor(pipe, name, place) {
        this.name = name;
        this.#pipe = pipe;
        this.#place = place;
    }
    #ask(op, { signal, ...fields }) {
        return this.#pipe.ask(op, { run: this.name, ...fields }, signal);
    }
    async #record(op, fields) {
        await this.#ask(op, fields);
    }
    /** Records one side effect. */
    effect(effect) {
        return this.#record("effect", effect);
    }
    /** Records a shell command that has run, and returns all that its text says that it does, masked. */
    async command(command, fields = {}) {
        const request = { command, ...this.#place, ...fields };
        return (await this.#ask("command", request)).effects;
    }
    /** Asks what policy says of a call, and records nothing. */
    check(call) {
        return this.#ask("check", { ...this.#place, ...call });
    }
    /**
     * Calls act, which makes the call, unless that may not run: then it throws {@link Refused}. It waits for an approver if the
     * call needs one. It records the call as succeeded, as failed if act throws, or as blocked.
     */
    async guard(call, act) {
        const verdict = await this.#ask("authorize", { ...this.#place, ...call });
        if (!verdict.allowed)
            throw new Refused(verdict);
        let outcome = "blocked";
        try {
            call.signal?.throwIfAborted();
            outcome = "failed";
            const result = await act(verdict);
            outcome = "succeeded";
            return result;
        }
        finally {
            await this.#record("outcome", { call: verdict.call, outcome });
        }
    }
    /** Asks for approval, and waits for the decision. */
    checkpoint(checkpoint) {
        return this.#ask("checkpoint", checkpoint);
    }
    /** Waits for the decision on a checkpoint, or for the one that replaces `after`. */
    wait(name, { after, ...fields } = {}) {
        const request = { name, after: after?.position, ...fields };
        return this.#ask("wait", request);
    }
    /** Records a decision that the runtime got by its own means, such as a prompt. */
    decide(decision) {
        return this.#record("decide", decision);
    }
    /** Records something that the run made. */
    artifact(artifact) {
        return this.#record("artifact", artifact);
    }
    /** Reports a condition, such as EvalFailed. */
    condition(condition) {
        return this.#record("condition", condition);
    }
    /** Ends the run. */
    finish(phase = "Completed", fields = {}) {
        this.#finished = true;
        return this.#record("finish", { phase, ...fields });
    }
    async [Symbol.asyncDispose]() {
        if (!this.#finished)
            await this.finish("Failed");
    }
}
