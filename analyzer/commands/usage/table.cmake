# The commands, topics, options, examples and variables of `flightrec`. The parser, --help, the man
# pages and the completions are all made from this table, and the tests run each example in it.
# generate/read_table.cmake describes the calls. Text between backticks is bold in a man page.

set(formats text jsonl csv)
set(captures "FILE is a JSONL or .flight dump, a region file or a Chrome trace. It may be compressed
  with gzip or zstd, and `-` is standard input.")
set(trouble "Bad usage, nothing readable, or output that could not be written")

function(takes_format)
  takes(format FORMAT "How to print" ONE_OF ${formats} ${ARGN} DEFAULT text)
endfunction()
function(takes_dump_format)
  takes(format FORMAT "What to write, where auto is JSONL unless that would pass 128 MB"
        ONE_OF auto jsonl flight DEFAULT auto)
endfunction()
function(takes_debug_dir)
  takes(debug-dir DIRS "Where else to look for binaries and debug files, divided by colons" FOLDER)
endfunction()
function(takes_region_dir)
  takes(region-dir DIR "Where the region files are" FOLDER
        DEFAULT "`FLIGHTREC_REGION_DIR`, or else /dev/shm")
endfunction()
function(takes_slice)
  takes(since TIME "Only from this long after the start, as in 2.5s. A bare integer is a time_ns")
  takes(until TIME "Only up to such a time")
  takes(last DURATION "Only the last stretch, as in 500ms, or that much before `--until`. The units
    are ns, us, ms, s, m and h")
endfunction()

# ---- The program as a whole

page(flightrec "read and make the dumps of an always-on flight recorder"
     USAGE "COMMAND [ARGUMENTS] [OPTIONS]")
paragraph("A program that is linked with libflightrec, or started by `flightrec run`, keeps its last
  30 seconds of zones, logs, locks and allocations in a region of shared memory. A crash, a signal
  or a call writes them to a file, the dump, with an exact account of anything that was lost. The
  region outlives a process that is killed, so that its dump can be made afterwards.")
paragraph("${captures} The form is told from the content, and not from the name.")
paragraph("Options go before or after the files, as `--top 5` or `--top=5`, and end at `--`.")
example("Record a program, and dump its last 30 seconds when it ends"
        "flightrec run -o last.jsonl -- ./server")
example("See why a program crashed" "flightrec postmortem crash.jsonl")
example("Read about one command" "flightrec help export")
exit_status(0 "Done")
exit_status(1 "`check` found too low a grade, or `compare --fail-over` did not pass")
exit_status(2 "${trouble}")
variable(NO_COLOR "If set, text has no colour. Nor has it if `TERM` is dumb, or off a terminal")
variable(TMPDIR "Where a pipe is copied when it must be read twice")
variable(DEBUGINFOD_URLS "Servers to ask for debug files. No network is touched without it")
variable(FLIGHTREC_REGION_DIR "Where `ps`, `dump` and `recover` look for regions")

# ---- Commands

group("Read a dump")

command(postmortem "say what ended or stalled a process, and what its threads did"
        USAGE "FILE [OPTIONS]" OPERAND file RUNS command_analyse)
paragraph("It begins with a verdict, such as a crash, a deadlock, a hang or a kill. Then come the
  grade, the evidence, and each thread's open zones, locks and last events. Start here.")
paragraph("${captures}")
takes(top N "Most groups of threads in the text, or all" SUCH_AS all DEFAULT 20)
takes_debug_dir()
takes_format()
example("See why a program crashed" "flightrec postmortem crash.jsonl")
example("Name the functions of a stripped program"
        "flightrec postmortem crash.flight --debug-dir symbols")
example("Give the verdict to a script" "flightrec postmortem crash.jsonl --format jsonl")

command(summary "give the grade, why the dump was made, and every analysis in brief"
        USAGE "FILE [OPTIONS]" OPERAND file RUNS command_analyse)
paragraph("`flightrec show` has each analysis in full. The formats `jsonl` and `kv` are the two
  summaries of tracy.event/v0.")
paragraph("${captures}")
takes(top N "Most rows of each table, or all" SUCH_AS all DEFAULT 20)
takes_debug_dir()
takes_format(kv)
example("Get an overview" "flightrec summary crash.jsonl --top 5")
example("Read a compressed dump from a pipe, for a program to use"
        "cat crash.jsonl.gz | flightrec summary - --format jsonl")

command(show "give one analysis in full, such as zones, locks or messages"
        USAGE "TOPIC FILE [OPTIONS]" OPERAND file RUNS command_analyse)
paragraph("Rows are paired and named over the whole dump, and only then filtered. An interval
  that touches a slice of time counts with its whole length.")
paragraph("${captures}")
takes(name GLOB "Only names that match this shell pattern, as in 'db.*'")
takes(thread THREAD "Only this thread or fiber, by id, name or pattern")
takes_slice()
takes(sort COLUMN "Order by the column with this heading. +COLUMN ascends and -COLUMN descends")
takes(top N "Most rows of each table, or all" SUCH_AS all)
takes(budget DURATION "The time that a frame may take, as in 16.7ms")
takes(id N "Follow the one flow with this id")
takes_debug_dir()
takes_format()
example("Find the zones with the most self time"
        "flightrec show zones crash.jsonl --sort self --top 10")
example("See what one thread did last"
        "flightrec show events crash.jsonl --thread worker-1 --last 5ms")

set(common since until last top debug-dir format)
set(filters name thread sort ${common})

topic(zones "the count, total, self time and percentiles of each zone" TAKES ${filters})
paragraph("Further tables add them up by prefix and by thread, and list the zones still open.")
example("Find the database calls with the worst tail"
        "flightrec show zones crash.jsonl --name 'db.*' --sort p99")

topic(tree "zones as a call tree" TAKES ${filters})
paragraph("`--name` matches a zone or one around it.")
example("See where a request's time goes" "flightrec show tree crash.jsonl --name request")

topic(source "zones by file and line" TAKES ${filters})
paragraph("`--name` matches a zone, its file or its function.")
example("List the zones of one source file" "flightrec show source crash.jsonl --name '*server.c'")

topic(outliers "why the slowest instances of a zone were slow" TAKES name thread ${common})
paragraph("It lists zones by how far their slowest instance exceeds their median. With `--name`, it
  sets the three slowest instances, or `--top N`, beside the median one.")
example("Explain the slowest requests" "flightrec show outliers crash.jsonl --name request")

topic(flow "requests, followed across threads and processes" SEVERAL TAKES id sort ${common})
paragraph("It lists the 20 slowest flows, which a program marks with flr_flow. Give it a dump of
  each process that takes part.")
example("Follow one request through two processes"
        "flightrec show flow front.flight back.flight --id 42")

topic(frames "frame times, pacing and the slowest frames" TAKES budget ${filters})
paragraph("A frame runs from one mark of its set to the next. `--name` matches the set.")
example("Count the frames that missed 60 Hz" "flightrec show frames game.jsonl --budget 16.7ms")

topic(locks "the waits and holds of each lock, and those still pending" TAKES ${filters})
paragraph("`--name` matches the lock, and `--thread` the waiter or the holder.")
example("See the locks of the last second" "flightrec show locks crash.jsonl --last 1s")

topic(memory "allocations by pool, and the blocks still live" TAKES ${filters})
paragraph("`--name` matches the pool. Blocks allocated before the dump's window are unknown.")
example("List every live block" "flightrec show memory crash.jsonl --top all")

topic(plots "the range, mean and percentiles of each plotted value" TAKES ${filters})
example("Take the plots to a spreadsheet" "flightrec show plots crash.jsonl --format csv")

topic(samples "stack samples, by function" TAKES ${filters})
paragraph("Record them with `FLIGHTREC_COLLECT=samples`, or `flightrec run --collect samples`.")
example("Find the hottest functions" "flightrec show samples profile.jsonl --top 10")

topic(fibers "the running time and migrations of each fiber" TAKES ${filters})
example("List the fibers that one thread ran" "flightrec show fibers game.jsonl --thread main")

topic(gpu "GPU zones, with their times on the GPU and the CPU" TAKES ${filters})
example("Time the GPU's work" "flightrec show gpu game.jsonl")

topic(sched "how long each thread ran, was blocked, and waited for a CPU" TAKES ${filters})
paragraph("Record it with `FLIGHTREC_COLLECT=switches`, or `flightrec run --collect switches`.")
example("See whether the workers got a CPU" "flightrec show sched profile.jsonl --name 'worker-*'")

topic(system "load, power, hardware counters and CPUs" TAKES ${filters})
paragraph("Record them with the collectors `system`, `power`, `hardware` and `topology`.")
example("See how busy the machine was" "flightrec show system profile.jsonl")

topic(messages "the program's log" TAKES ${filters})
paragraph("`--name` matches the text.")
example("Search the log" "flightrec show messages crash.jsonl --name '*timeout*'")

topic(events "every event, with all its fields" TAKES ${filters})
paragraph("`--name` matches an event's kind or its name.")
example("List the last lock events" "flightrec show events crash.jsonl --name 'lock.*' --last 1s")

command(check "say what a dump has lost, and fail if its grade is too low"
        USAGE "FILE [OPTIONS]" OPERAND file RUNS command_analyse)
paragraph("${captures}")
grade(complete "Nothing was lost between the start and the dump")
grade(window "Only the oldest events are gone")
grade(lossy "Events are missing inside the window, and each is accounted for")
grade(damaged "The file is cut or corrupt, or disagrees with itself")
grade(unverified "Another writer's file, with nothing to check it against. To accept it,
  use `--require unverified`, which passes all but `damaged`")
takes(require GRADE "The lowest grade that passes"
      ONE_OF complete window lossy damaged unverified DEFAULT window)
takes_format()
example("Make sure that nothing is missing from the window" "flightrec check crash.jsonl")
example("Fail if even the oldest events are gone"
        "flightrec check long-run.jsonl --require complete" EXITS 1)
exit_status(0 "The grade is good enough")
exit_status(1 "The grade is too low")
exit_status(2 "${trouble}")

group("Read several")

command(compare "say what got slower, and whether that is beyond the noise"
        USAGE "BASE NEW [OPTIONS]" OPERAND "file or folder" SEVERAL RUNS command_compare)
paragraph("BASE and NEW are each a dump, or a folder with one dump for each run. Several runs a
  side, made in turn, tell a change from the machine's noise far better than one.")
takes(fail-over PCT "Fail if anything is worse by more than this percentage, beyond the noise")
takes(name GLOB "Only names that match this shell pattern, as in 'db.*'")
takes(top N "Most rows of each table, or all" SUCH_AS all DEFAULT "20 for people, all for programs")
takes(require GRADE "The lowest grade that each dump may have"
      ONE_OF complete window lossy unverified)
takes_debug_dir()
takes_format(markdown)
example("Compare two runs" "flightrec compare base/1.flight new/1.flight")
example("Fail a CI job, since something got over 10% slower"
        "flightrec compare base new --fail-over 10" EXITS 1)
example("Write a comment for a pull request"
        "flightrec compare base new --name 'db.*' --format markdown")
exit_status(0 "Done, and within any `--fail-over`")
exit_status(1 "Something is worse than `--fail-over` allows, or the dumps cannot settle that")
exit_status(2 "${trouble}")

command(triage "group many dumps by cause"
        USAGE "PATH... [OPTIONS]" OPERAND "file or folder" SEVERAL RUNS command_triage)
paragraph("A PATH is a dump, or a folder that is read with its subfolders. The largest group
  comes first, and each names a sample dump to give to `flightrec postmortem`.")
takes(by TAG "Split each group by host, by program, or by a tag of `FLIGHTREC_TAGS`"
      SUCH_AS host program)
takes(top N "Most groups, or all" SUCH_AS all DEFAULT "20 in text, otherwise all")
takes_debug_dir()
takes_format()
example("Find the commonest crash" "flightrec triage dumps")
example("See which release each cause is in" "flightrec triage dumps --by version")
exit_status(0 "At least one dump was grouped. Files that could not be read are listed")
exit_status(2 "${trouble}")

group("Convert")

command(report "write one self-contained HTML page with a verdict and a timeline"
        USAGE "FILE... -o OUT.html [OPTIONS]" OPERAND file SEVERAL RUNS command_report)
paragraph("The page opens offline. Several dumps merge into one timeline. It holds their names,
  messages, source paths and tags, so share it as you would the dump.")
paragraph("${captures}")
takes(output OUT "Where to write; `-` is standard output" FILE)
takes_slice()
takes_debug_dir()
example("Make a page to attach to a ticket" "flightrec report crash.jsonl -o crash.html")
example("Put the last two seconds of two processes side by side"
        "flightrec report front.flight back.flight --last 2s -o both.html")

command(export "write dumps, or a slice, for Perfetto, flame graphs, SQL and more"
        USAGE "FILE... -o OUT [--to KIND] [OPTIONS]" OPERAND file SEVERAL RUNS command_export)
paragraph("As `jsonl` or `flight`, one FILE becomes a dump that every command reads. The other
  kinds merge several: `perfetto` and `chrome` for trace viewers, `folded` for flame graphs, and
  `csv` for spreadsheets and databases. Without `--to`, the ending of OUT chooses: .jsonl, .flight,
  .pftrace, .json, .folded or .csv.")
paragraph("${captures}")
takes(output OUT "Where to write; `-` is standard output. For csv, a folder gets every table" FILE)
takes(to KIND "What to write" ONE_OF jsonl flight perfetto chrome folded csv)
takes(table NAME "The one table to write, where folded takes only zones or samples, and csv all
  but samples" ONE_OF zones messages plots allocations waits captures losses samples)
takes(samples KIND "The one kind of samples to fold" SUCH_AS cpu wall hardware context-switch manual
      DEFAULT "the first there is of cpu, wall, hardware, context-switch and manual")
takes_slice()
takes_debug_dir()
example("Cut out a small dump" "flightrec export crash.flight --last 200ms -o end.jsonl")
example("Write a trace for ui.perfetto.dev" "flightrec export crash.jsonl -o crash.pftrace")
example("Turn many dumps into a folder of tables" "flightrec export dumps/* --to csv -o tables")
example("Print the stacks of a flame graph"
        "flightrec export profile.jsonl --to folded --table samples -o -")

group("Make a dump")

command(run "record a program that was never instrumented, and its children"
        USAGE "[OPTIONS] -- PROGRAM [ARGUMENT...]" OPERAND program SEVERAL RUNS command_run)
paragraph("It preloads the recorder and becomes the program, so the pid, the streams and the exit
  status are the program's own. A crash or SIGUSR2 leaves a dump. Threads and pthread locks are
  recorded, and options add more. Options end at `--` or at the program's name.")
paragraph("The variables of `flightrec help environment` all apply. A static or setuid program runs
  unrecorded, after a line that says so.")
takes(output FILE "Also dump here when the program ends. With %p, which is the pid, so does each
  child" FILE)
takes(dump-dir DIR "Where crashes and signals leave dumps" FOLDER DEFAULT "the working folder")
takes(locks HOW "Which holds to record, where the ration is 10,000 uncontended ones a second for
  each thread" ONE_OF rationed all none DEFAULT rationed)
takes(collect LIST "Collectors to run, divided by commas, where samples=HZ sets a rate"
      LIST_OF system samples switches hardware power topology all none DEFAULT system,topology)
flag(malloc "Also record allocations")
flag(io "Also record blocking calls, as zones")
flag(functions "Also record functions built with `-finstrument-functions`, as zones")
flag(nvtx "Also record NVTX ranges and marks")
flag(no-threads "Add no thread to the program, and so no collector, watchdog or stream")
example("Get a dump if it crashes" "flightrec run -- ./server --port 8080")
example("Look for a leak" "flightrec run --malloc -o last.jsonl -- ./server")
example("Profile it" "flightrec run --collect samples=499 -o last.jsonl -- ./server")
exit_status(2 "Bad usage")
exit_status(126 "The program could not be started")
exit_status(127 "The program was not found")
exit_status(else "The program's own")

command(ps "list the live and dead processes that have a recording"
        USAGE "[OPTIONS]" RUNS command_ps)
paragraph("Each records into a region file. `flightrec dump` reads a live one, and
  `flightrec recover` the dead ones. Live regions are also found through /proc, in any folder or
  container, and dead ones only in the region folder.")
takes_region_dir()
takes_format()
example("See what is recording" "flightrec ps")
example("Look into a container's volume, for a script"
        "flightrec ps --region-dir volume/regions --format jsonl")

command(dump "snapshot a live process, without its help and without pausing it"
        USAGE "PID [-o OUT] [OPTIONS]" OPERAND "process id" RUNS command_dump)
paragraph("The process runs no code for this, so it may be deadlocked or stopped. Run the command as
  the process's user or as root. `flightrec ps` lists the processes that it can dump.")
takes(output OUT "Where to write; `-` is standard output. An ending of .jsonl or .flight chooses the
  format" FILE DEFAULT "a new file in the working folder, whose name is printed")
takes_dump_format()
takes_region_dir()
example("Keep the last 30 seconds of a process" "flightrec dump 4242 -o now.flight")
example("See why it hangs" "flightrec dump 4242 -o - | flightrec postmortem -")

command(recover "turn the regions of killed processes into dumps, and remove them"
        USAGE "-o DIR [OPTIONS]" RUNS command_recover)
paragraph("SIGKILL and OOM kills leave no dump, but the region stays until a reboot. This prints the
  path of each dump that it makes. It leaves live regions alone, and is safe to run at any time.")
takes(output DIR "The folder for the dumps, which is made if it is missing" FOLDER)
takes(keep N "Most automatic dumps of each recovered program to leave in DIR, or all" SUCH_AS all
      DEFAULT all)
takes_dump_format()
takes_region_dir()
example("Get the dumps after an OOM kill" "flightrec recover -o recovered")
example("Do so from a timer, without filling the disk"
        "flightrec recover -o recovered --format flight --keep 20")
exit_status(0 "Done, also if there was nothing to recover")
exit_status(2 "Bad usage, or a region had to stay: it is damaged, or its dump could not be written")

# ---- The recorder's variables

page(environment "the variables that set up the recorder in a program")
paragraph("A program that is linked with libflightrec, or started by `flightrec run`, reads these
  when recording starts. They win over its own flr_options. A setuid program ignores them. A value
  that cannot be used is named on standard error and passed over.")
paragraph("Times take ns, us, ms, s, m or h, and a bare number is seconds. Sizes take K, M or G, in
  powers of 1024.")
variable(FLIGHTREC_WINDOW=TIME "How much a dump holds, where the buffer allows" DEFAULT 30s)
variable(FLIGHTREC_BUFFER=SIZE "The flight buffer, from 256K to 4G" DEFAULT 16M)
variable(FLIGHTREC_TRACK_MEMORY=SIZE "The cap on all threads' rings, which are taken as needed"
         DEFAULT 68M)
variable(FLIGHTREC_DUMP_DIR=DIR "Where dumps go. It must exist" DEFAULT "the working folder")
variable(FLIGHTREC_FORMAT=FORMAT "jsonl, flight, or auto, which is JSONL unless that would pass
  128 MB. A path that ends in .jsonl or .flight decides for itself" DEFAULT auto)
variable(FLIGHTREC_KEEP=N,SIZE "Most automatic dumps and bytes to keep for this program: both,
  either, or all" DEFAULT 20,1G)
variable(FLIGHTREC_TAGS=KEY=VALUE,... "Tags to copy into each dump, as for `flightrec triage --by`")
variable(FLIGHTREC_SIGNAL=SIGNAL "The signal that asks for a dump, or none"
         DEFAULT "USR2, unless the program handles or ignores it")
variable(FLIGHTREC_EXIT_DUMP=FILE "Where to dump at stop or exit. %p is the pid")
variable(FLIGHTREC_STREAM=FILE "Where to write the whole run as it goes. %p is the pid")
variable(FLIGHTREC_SLOW=NAME=TIME,... "Limits for zones and frames, as in
  db.*=50ms,frame:render=25ms. One that runs over, or hangs, gives a dump")
variable(FLIGHTREC_AFTER=TIME "How long to record between a trigger, or something slow, and its
  dump" DEFAULT 100ms)
variable(FLIGHTREC_COOLDOWN=TIME "The least time between two such dumps" DEFAULT 60s)
variable(FLIGHTREC_COLLECT=LIST "Collectors to run, divided by commas: system, samples or
  samples=HZ, switches, hardware, power, topology, all or none"
         DEFAULT "none, but system,topology under `flightrec run`")
variable(FLIGHTREC_ENABLE=PATTERNS "Which zones record, as in *,-db.*. The last pattern to match
  counts" DEFAULT *)
variable(FLIGHTREC_REGION_DIR=DIR "Where the region file lives, or none for private memory, which
  `flightrec dump` and `flightrec recover` cannot reach" DEFAULT /dev/shm)
variable(FLIGHTREC_NAME=TEXT "The name in each dump's start row" DEFAULT "the program's")
variable(FLIGHTREC_DETAIL=TEXT "The text in each dump's start row")
variable(FLIGHTREC_CPUS=LIST "Where the recorder's own threads run, as in 0,2-3"
         DEFAULT "as the thread that starts it")
variable(FLIGHTREC_CLOCK=CLOCK "monotonic for clock_gettime, or auto for the processor's counter if
  the kernel keeps time with it" DEFAULT auto)
variable(FLIGHTREC_OWNER=PID "The one process that writes to a `FLIGHTREC_EXIT_DUMP` or
  `FLIGHTREC_STREAM` with no %p. `flightrec run` sets it")
variable(FLIGHTREC_RUN_LOCKS=HOW "Set by `flightrec run --locks`")
variable(FLIGHTREC_RUN_THREADS=none "Set by `flightrec run --no-threads`")
example("Keep two minutes, and dump them at exit"
        "FLIGHTREC_WINDOW=2m FLIGHTREC_EXIT_DUMP=last.flight ./server")
example("Get a dump when a database call is slow or hangs"
        "FLIGHTREC_SLOW='db.*=50ms' FLIGHTREC_DUMP_DIR=dumps ./server")
