package events

// salvage finds what it can of the identity of an event that is rejected, so that the rejection joins its run.
// It must work on bytes that no JSON decoder accepts.
func salvage(raw []byte) Event {
	members := topLevel(raw, "id", "source", "subject", "seq")
	name := func(key string) string {
		if len(members[key]) == 1 {
			if text, ok := unquote(members[key][0]); ok && len(text) <= maxNameBytes {
				return text
			}
		}
		return ""
	}
	event := Event{ID: name("id"), Source: name("source"), Subject: name("subject")}
	if values := members["seq"]; len(values) == 1 && len(values[0]) > 0 {
		var seq sequence
		if seq.UnmarshalJSON(values[0]) == nil {
			event.Seq = uint64(seq)
		}
	}
	return event
}

// topLevel returns up to two values of each wanted key of the outermost object. A nested value comes back empty.
func topLevel(raw []byte, wanted ...string) map[string][][]byte {
	members := make(map[string][][]byte, len(wanted))
	for _, key := range wanted {
		members[key] = nil
	}
	start := skipSpace(raw, 0)
	if start == len(raw) || raw[start] != '{' {
		return members
	}
	for i, depth := start+1, 1; i < len(raw) && depth > 0; i++ {
		switch raw[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			end, _ := skipString(raw, i)
			if colon := skipSpace(raw, end); depth == 1 && colon < len(raw) && raw[colon] == ':' {
				key, ok := unquote(raw[i:end])
				if values, isWanted := members[key]; ok && isWanted && len(values) < 2 {
					value := skipSpace(raw, colon+1)
					members[key] = append(values, raw[value:skipScalar(raw, value)])
				}
			}
			i = end - 1
		}
	}
	return members
}

func skipScalar(data []byte, i int) int {
	if i < len(data) && data[i] == '"' {
		end, _ := skipString(data, i)
		return end
	}
	for i < len(data) && !isSpace(data[i]) && !structural[data[i]] && data[i] != ',' {
		i++
	}
	return i
}
