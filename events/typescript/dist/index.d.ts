/**
 * Records an agent's runs in hbledger, and asks it before the agent acts. It starts the program `hbledger emit`, which
 * classifies, masks, spools and retries. See docs/sdk.md.
 * @module
 */
/// <reference lib="esnext.disposable" preserve="true" />
import { Pipe } from "./pipe.js";
import type { Action, Artifact, Call, Checkpoint, Decision, Effect, Keyed, Options, Outcome, Phase, Place, Start, Verdict, Waiting } from "./types.js";
export * from "./types.js";
/** A client of the ledger at a server, or else of the one in a data directory. */
export declare class Ledger implements AsyncDisposable {
    #private;
    constructor({ server, token, data, program, sync }?: Options);
    /** Begins a run, and says what it may do. */
    start({ name, ...fields }?: Start): Promise<Run>;
    /** Continues a run that this or another process has started. Give the folders that it started with. */
    resume(name: string, { workspace, home }?: Place): Run;
    /** Waits until the ledger has all events so far. */
    flush({ signal, ...fields }?: Waiting): Promise<void>;
    /** Returns whether the ledger has all events. Otherwise they stay in the spool, for the next Ledger. */
    close(): Promise<boolean>;
    [Symbol.asyncDispose](): Promise<void>;
}
/**
 * One run. A method that records resolves once the event is safe on disk, and events keep the order of the calls even if those
 * are not awaited. With `await using`, a run that has not been finished ends as Failed.
 */
export declare class Run implements AsyncDisposable {
    #private;
    readonly name: string;
    /** Use {@link Ledger.start} or {@link Ledger.resume}. */
    constructor(pipe: Pipe, name: string, place: Place);
    /** Records one side effect. */
    effect(effect: Effect & Keyed): Promise<void>;
    /** Records a shell command that has run, and returns all that its text says that it does, masked. */
    command(command: string, fields?: Omit<Call, "command"> & Keyed & {
        outcome?: Outcome;
    }): Promise<Effect[]>;
    /** Asks what policy says of a call, and records nothing. */
    check(call: Call & Waiting): Promise<Verdict>;
    /**
     * Calls act, which makes the call, unless that may not run: then it throws {@link Refused}. It waits for an approver if the
     * call needs one. It records the call as succeeded, as failed if act throws, or as blocked.
     */
    guard<T>(call: Call & Waiting, act: (verdict: Verdict) => T | PromiseLike<T>): Promise<T>;
    /** Asks for approval, and waits for the decision. */
    checkpoint(checkpoint: Checkpoint & Keyed & Waiting): Promise<Decision>;
    /** Waits for the decision on a checkpoint, or for the one that replaces `after`. */
    wait(name: string, { after, ...fields }?: Waiting & {
        after?: Decision;
    }): Promise<Decision>;
    /** Records a decision that the runtime got by its own means, such as a prompt. */
    decide(decision: {
        name: string;
        action: Action;
        by?: string;
        comment?: string;
    } & Keyed): Promise<void>;
    /** Records something that the run made. */
    artifact(artifact: Artifact & Keyed): Promise<void>;
    /** Reports a condition, such as EvalFailed. */
    condition(condition: {
        type: string;
        message?: string;
        stage?: string;
    } & Keyed): Promise<void>;
    /** Ends the run. */
    finish(phase?: Phase, fields?: Keyed): Promise<void>;
    [Symbol.asyncDispose](): Promise<void>;
}
