seed
mkdir runs
cp runs.jsonl runs
hbledger findings -o jsonl >accepted.jsonl
