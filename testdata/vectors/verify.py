"""A second verifier, written from docs/format.md alone. Usage: verify.py [ledgers.json]"""
import json
import re
import sys
from base64 import b64decode
from contextlib import suppress
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

Object = dict[str, Any]
Record = dict[str, bytes]  # leaf and, unless erased, salt and body
Head = NamedTuple("Head", [("origin", str), ("size", int), ("root", bytes), ("note", str)])
BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?")
ZERO, HEX, RUN = bytes(32), re.compile(r"[0-9a-f]{64}"), re.compile(r"|[^/]*/.*", re.DOTALL)
KEY, HOLD = {"algorithm": str, "purpose": str, "public": BASE64}, {"run": RUN, "reason": str}
REVOKED = {"sender": str, "issued": str}
ACTS: dict[str, tuple[str, Object]] = {  # each act's chain if it names no run, and its members
    "genesis": ("keys", {"origin": str, "key": KEY, "format": int, "admission": int}),
    "rotation": ("keys", {"key": KEY, "outgoingSignature": BASE64, "incomingSignature": BASE64}),
    "rules": ("rules", {"objects": list, "logic": int}),
    "lapse": ("", {"records": int, "after": str}),
    "epoch": ("ledger", {"number": int, "size": int, "root": HEX, "cause": str}),
    "hold": ("ledger", HOLD), "release": ("ledger", HOLD),
    "revocation": ("ledger", REVOKED), "reinstatement": ("ledger", REVOKED),
    "erasure": ("strays", {"reason": str, "records": int, "exact": bool, "findings": [
        {"id": str, "type": str, "severity": str, "count": int}]})}

class Fault(Exception): """Its arguments are the verdict and the position."""

def need(holds: object, position: int, verdict: str = "unreadable") -> None:
    if not holds:
        raise Fault(verdict, position)

def digest(*parts: bytes) -> bytes:
    return sha256(b"".join(parts)).digest()

def run_key(name: str) -> bytes:
    return digest(b"hbledger run v1\0", name.encode())

def unbase64(text: str | None) -> bytes:
    return b64decode(text) if text and BASE64.fullmatch(text) else b""

def signs(key: bytes, signature: bytes, message: str) -> bool:
    with suppress(InvalidSignature, ValueError):
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message.encode())
        return True
    return False

def root(hashes: list[bytes]) -> bytes:
    k = (1 << (len(hashes) - 1).bit_length()) // 2  # the largest power of 2 below their count
    return digest(b"\1", root(hashes[:k]), root(hashes[k:])) if k else hashes[0]

def read_head(note: str, saved: bool) -> Head:
    match = re.match(r"(.*)\n([1-9][0-9]{0,18})\n([A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=)\n\n", note)
    if not match or int(match[2]) >= 2**62:
        raise Fault("refused", None) if saved else Fault("unreadable", 0)
    return Head(match[1], int(match[2]), unbase64(match[3]), note)

def signed_by(head: Head, key: bytes) -> bool:
    text, lines = head.note.split("\n\n", 1)
    key_id = digest(head.origin.encode(), b"\n\1", key)[:4]
    found = [(name, unbase64(data)) for name, data in re.findall(r"— (\S+) (\S+)\n", lines)]
    ours = [data[4:] for name, data in found if name == head.origin and data[:4] == key_id]
    formed = re.fullmatch(r"(— [^\s+]+ \S+\n){1,100}", lines) and all(d[4:] for _, d in found)
    plain = not re.search(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", head.note)
    return bool(formed and plain and ours) and signs(key, ours[0], text + "\n")

def read_number(data: bytes, at: int, p: int) -> tuple[int, int]:
    """Returns the LEB128 number at an offset, and the offset after it."""
    end = next((i + 1 for i in range(at, min(at + 10, len(data))) if data[i] < 128), at)
    number = sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end]))
    need(0 < number < 2**64 and data[end - 1], p)
    return number, end

def fits(value: Any, shape: Any) -> bool:
    if value is None or isinstance(shape, re.Pattern):
        return value is None or type(value) is str and bool(shape.fullmatch(value))
    if isinstance(shape, dict):
        return type(value) is dict and all(k in shape and fits(value[k], shape[k]) for k in value)
    if isinstance(shape, list):
        return type(value) is list and all(fits(item, shape[0]) for item in value)
    return type(value) is shape and (shape is not int or value < 2**64)

def read_act(body: bytes, p: int) -> tuple[str, Object, bytes]:
    """Returns the name, the members and the run key of the act in a body."""
    def members(pairs: list[tuple[str, Any]]) -> Object:
        need(len(dict(pairs)) == len(pairs), p)
        return dict(pairs)
    fields, at, last = dict[int, bytes](), 0, 0
    while at < len(body):
        tag, at = read_number(body, at, p)
        length, at = read_number(body, at, p)
        need(tag > last and (tag % 2 == 0 or tag <= 13) and at + length <= len(body), p)
        fields[tag], at, last = body[at:at + length], at + length, tag
        need(tag not in (5, 7, 9) or read_number(fields[tag], 0, p)[1] == length, p)
    try:
        bare = re.sub(r'"(\\.|[^"\\])*+"?', "", text := fields[13].decode())
        need(max(accumulate((c in "[{") - (c in "]}") for c in bare), default=0) <= 10_000, p)
        act = json.loads(text, object_pairs_hook=members, parse_constant=lambda _: need(False, p),
                         parse_int=lambda n: int(n) if n.isdigit() and len(n) <= 20 else float(n))
        json.dumps(act, ensure_ascii=False).encode()  # fails on half a surrogate pair
    except (KeyError, ValueError, RecursionError):
        raise Fault("unreadable", p) from None
    need(act and fits(act, {"id": str, "run": RUN} | {name: ACTS[name][1] for name in ACTS}), p)
    need(len(names := [name for name in ACTS if act.get(name) is not None]) == 1, p)
    name, run = names.pop(), act.get("run")
    need(name in ("lapse", "erasure") if run else name != "lapse", p)
    need(name != "genesis" or act[name].get("format") == act[name].get("admission") == 1, p)
    need(name != "rules" or (act[name].get("logic") or 0) <= 2, p)
    return name, act[name], run_key(run or ACTS[name][0])

def read_key(act: Object) -> bytes:
    """Returns an act's public key, or no bytes if it has no valid one."""
    key = act.get("key") or {}
    known = (key.get("algorithm"), key.get("purpose")) == ("ed25519", "ledger")
    return public if known and len(public := unbase64(key.get("public"))) == 32 else b""

def readable(leaf: bytes) -> bool:
    return len(leaf) == 154 and leaf[0] == 1 and leaf[1] in (1, 2, 3)

def broke_link(leaves: list[bytes], hashes: list[bytes], p: int, head: Head) -> int:
    if p + 1 < len(leaves):
        return p if readable(leaves[p + 1]) and leaves[p + 1][18:50] != hashes[p] else p - 1
    mended = digest(b"\0", leaves[p][:18], hashes[p - 1], leaves[p][50:])
    return p if root(hashes[:p] + [mended]) == head.root else p - 1

def verify(records: list[Record], notes: list[str], trusted: bytes) -> None:
    """Raises the first fault. The ledger's head is the first note, and a saved one may follow."""
    heads = [read_head(note, saved=i > 0) for i, note in enumerate(notes)]
    leaves = [record["leaf"] for record in records]
    hashes = [digest(b"\0", leaf) for leaf in leaves]
    reserved = {run_key(name): name for name in ("keys", "rules", "ledger", "strays")}
    chains: dict[bytes, tuple[int, bytes]] = {}  # the next index and run previous
    erased_before: dict[bytes, int] = {}
    keys, covered_keys, held = list[bytes](), list[bytes](), dict[bytes, bool]()
    origin, key_record, rules = "", ZERO, ZERO
    for p, (record, leaf) in enumerate(zip(records, leaves)):
        need(readable(leaf), p)
        need(int.from_bytes(leaf[2:10]) == p, p, "misplaced")
        if leaf[18:50] != (hashes[p - 1] if p else ZERO):
            raise Fault("altered", broke_link(leaves, hashes, p, heads[0]) if p else 0)
        chain, salt, body = leaf[50:82], record.get("salt", b""), record.get("body")
        name, act, act_chain = "", dict[str, Any](), chain
        if body is not None:
            matches = digest(b"hbledger body v1\0", salt, body) == leaf[122:]
            need(matches and len(salt) == 16, p, "altered")
            if leaf[1] == 3:
                name, act, act_chain = read_act(body, p)
        need(chain == act_chain, p, "inadmissible")
        key = read_key(act)
        need(name != "genesis" if p else name == "genesis" and key, p, "inadmissible")
        if name == "rotation":
            message = f"hbledger rotation v1\0{key_record.hex()}\ned25519\nledger\n{key.hex()}\n"
            for by, member in ((keys[-1], "outgoingSignature"), (key, "incomingSignature")):
                need(signs(by, unbase64(act.get(member)), message), p, "wrongKey")
        index, previous = chains.get(chain, (0, ZERO if chain in reserved else rules))
        need(int.from_bytes(leaf[82:90]) == index and leaf[90:122] == previous, p, "altered")
        need(body is not None or reserved.get(chain, "strays") == "strays", p, "bodyMissing")
        chains[chain] = (index + 1, hashes[p])
        if key:
            keys, key_record, origin = keys + [key], hashes[p], act.get("origin") or origin
        covered_keys = keys if p < heads[0].size else covered_keys
        rules = hashes[p] if name == "rules" else rules
        if name in ("hold", "release"):  # one of the whole ledger is kept under strays
            held[run_key(act.get("run") or "strays")] = name == "hold"
        if name == "erasure":
            need(not held.get(chain) and not held.get(run_key("strays")), p, "inadmissible")
            erased_before[chain] = p if chain in reserved else len(records)
        for head in (head for head in heads if head.size == p + 1):
            need(head.origin == origin, 0, "wrongKey")
            if head.root != root(hashes[:p + 1]) and any(signed_by(head, key) for key in keys):
                raise Fault("rewritten", p)
            need(signed_by(head, keys[-1]), p, "wrongKey")
    for p, record in enumerate(records):
        need("body" in record or p < erased_before.get(leaves[p][50:82], 0), p, "bodyMissing")
    for head in (head for head in heads if head.size > len(records)):
        need(not records or head.origin == origin, 0, "wrongKey")
        raise Fault("cut", len(records))
    need(trusted in covered_keys, 0, "wrongKey")

def passes(case: Object, records: Object) -> bool:
    ledger = [{part: bytes.fromhex(text) for part, text in records[name].items()}
              for name in case["records"].split()]
    notes = [case[member] for member in ("head", "savedHead") if member in case]
    got, want = ("ok", None), (case["verdict"], case.get("position"))
    try:
        verify(ledger, notes, bytes.fromhex(case["key"]))
    except Fault as fault:
        got = (fault.args[0], fault.args[1])
    print("pass" if got == want else f"FAIL, want {want}:", f"{got!s:24}", case["name"])
    return got == want

if __name__ == "__main__":
    sys.setrecursionlimit(11_000)  # for the deepest act
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("ledgers.json")
    vectors = json.loads(path.read_bytes())
    sys.exit({passes(case, vectors["records"]) for case in vectors["cases"]} != {True})
