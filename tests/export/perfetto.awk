# Reads protoc's text of a trace as a viewer would, where an end closes the innermost slice of its
# track. Prints TRACK|NAME|BEGIN|END and details, for each slice, instant and point.
function fail(why) { print why > "/dev/stderr"; failed = 1; exit 1 }
function known(table, key, what) { if (!(key in table)) fail("undefined " what " " key); return table[key] }

function describe(  d, uuid) {
    d = "track_descriptor."; uuid = f[d "uuid"]
    if (uuid in tracks) fail("a second track " uuid)
    if ((d "process.pid") in f) {
        tracks[uuid] = pids[f[d "process.pid"]] = f[d "process.process_name"] ":" f[d "process.pid"]
    } else if ((d "thread.tid") in f) {
        tracks[uuid] = known(pids, f[d "thread.pid"], "pid") "/" f[d "thread.thread_name"] ":" f[d "thread.tid"]
    } else {
        tracks[uuid] = known(tracks, f[d "parent_uuid"], "parent") "/" f[d "name"]
    }
    units[uuid] = f[d "counter.unit"] f[d "counter.unit_name"]
}

# The outermost frame is first. A frame may come before its names in a packet.
function spell_stack(iid,  ids, count, at, frame, text) {
    count = split(known(stacks, iid, "callstack"), ids, " ")
    for (at = 1; at <= count; at++) {
        split(known(frames, ids[at], "frame"), frame, " ")
        text = text (at > 1 ? " > " : "") known(names, "function_names" SUBSEP frame[1], "function")
        if (2 in frame) text = text " (" known(names, "source_paths" SUBSEP frame[2], "path") ":" frame[3] ")"
    }
    return text
}

function play(  e, uuid, track, time, label) {
    e = "track_event."; uuid = f[e "track_uuid"]; time = f["timestamp"]
    track = known(tracks, uuid, "track")
    if (f[e "type"] == "TYPE_COUNTER") {
        print track "|" f[e "counter_value"] f[e "double_counter_value"] "|" time "|" units[uuid]
        return
    }
    if (f[e "type"] != "TYPE_INSTANT") {
        if (time + 0 < latest[uuid]) fail("time runs backwards on " track)
        latest[uuid] = time + 0
    }
    if (f[e "type"] == "TYPE_SLICE_END") {
        if (depth[uuid] == 0) fail("an end without a begin on " track)
        print heads[uuid, depth[uuid]] time tails[uuid, depth[uuid]]
        depth[uuid]--
        return
    }
    if ((e "source_location_iid") in f) details = details "|" known(sources, f[e "source_location_iid"], "source")
    if ((e "callstack_iid") in f) details = details "|" spell_stack(f[e "callstack_iid"]) " x" f[e "callstack_weight"]
    if ((e "flow_ids") in f) details = details "|from " f[e "flow_ids"]
    if ((e "terminating_flow_ids") in f) details = details "|to " f[e "terminating_flow_ids"]
    known(names, "event_categories" SUBSEP f[e "category_iids"], "category")
    label = track "|" known(names, "event_names" SUBSEP f[e "name_iid"], "name") "|" time "|"
    if (f[e "type"] == "TYPE_INSTANT") {
        print label "instant" details
    } else {
        heads[uuid, ++depth[uuid]] = label
        tails[uuid, depth[uuid]] = details
    }
}

function close_message(name,  at) {
    at = path[level]
    if (name == "source_locations") {
        sources[f[at "iid"]] = f[at "function_name"] " " f[at "file_name"] ":" f[at "line_number"]
    } else if (name == "frames") {
        frames[f[at "iid"]] = f[at "function_name_id"] " " f[at "source_path_iid"] " " f[at "line_number"]
        delete f[at "source_path_iid"]; delete f[at "line_number"]
    } else if (name == "callstacks") {
        if (f[at "iid"] in stacks) fail("a second callstack " f[at "iid"])
        stacks[f[at "iid"]] = frame_ids; frame_ids = ""
    } else if (at ~ /^interned_data\../) {
        names[name, f[at "iid"]] = f[at "name"] f[at "str"]
    } else if (name == "debug_annotations") {
        keys[++count] = f[at "name_iid"]
        values[count] = f[at "string_value"] f[at "uint_value"]
        delete f[at "string_value"]; delete f[at "uint_value"]
    } else if (name == "packet") {
        for (i = 1; i <= count; i++) details = details "|" known(names, "debug_annotation_names" SUBSEP keys[i], "key") "=" values[i]
        if ("track_descriptor.uuid" in f) describe(); else play()
        split("", f); details = ""; count = 0
    }
}

$1 ~ /^[0-9]/ { fail("a field that the schema lacks: " $0) }
NF == 2 && $2 == "{" { opened[++level] = $1; path[level] = level == 1 ? "" : path[level - 1] $1 "."; next }
$1 == "frame_ids:" { frame_ids = frame_ids " " $2; next }
$1 == "}" { close_message(opened[level]); level--; next }
{
    value = substr($0, index($0, ":") + 2)
    if (value ~ /^"/) value = substr(value, 2, length(value) - 2)
    f[path[level] substr($1, 1, length($1) - 1)] = value
}
END {
    if (failed) exit 1
    for (uuid in depth) for (i = 1; i <= depth[uuid]; i++) print heads[uuid, i] "open" tails[uuid, i]
}
