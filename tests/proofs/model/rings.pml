/* rings.pml: the pool, with threads that take rings, grow them, lose them to another thread, and end.
 * Run it with scripts/model. docs/proofs.md says what it shows and what it leaves out.
 *
 * A slot holds one block. A large ring is two slots, each in its own word of the bitmap, so taking
 * one is several steps and may be undone. A step makes one access that another process can race with.
 * Private values are zeroed once used, so that equal states merge.
 *
 * The sizes come from the command line:
 *   TRACKS   how many threads record at once; the pool reserves as many slots
 *   SLOTS    the pool's size
 *   BLOCKS   how many blocks are written to each track, by all of its owners together
 *   TAKERS   how many threads take rings back
 *   READERS  1 if a reader copies a block of the first track
 * Each FLAW_ macro takes one safeguard out, to show that the properties can fail. */

/* ---- runtime/tracks/track.h ---- */

#define RING(size, slot, floor) ((floor) * 32 + (slot) * 4 + (size))
#define SIZE(ring) ((ring) % 4)
#define SLOT(ring) ((ring) / 4 % 8)
#define FLOOR(ring) ((ring) / 32)
#define SLOT_OF(ring, block) (SLOT(ring) + (block) % SIZE(ring))

/* Blocks count from 1. An offer names one, and its low bit says that it was taken. */
#define OFFER(block) ((block) * 2)
#define SHRUNK(ring, offer) RING(1, SLOT_OF(ring, (offer) / 2), (offer) / 2)

byte ring[TRACKS];
byte offer[TRACKS];
byte head[TRACKS]; /* the block that the owner is in */

bit taken[SLOTS];
byte grown;

/* These stand for the count of releases, and whether it has changed during a track's search. */
bit searching[TRACKS];
bit released[TRACKS];

/* Who may write each slot, for the properties alone: a track, plus 1. */
byte holder[SLOTS];
/* What a reader would find: the block that the first track wrote there, or 0 for anything else.
 * A slot that is freed is overwritten at once, which is the worst case. */
byte content[SLOTS];

hidden byte each;
hidden byte every_thread_gets_a_ring, no_slot_shared, nothing_torn, nothing_leaked;

#define CHECK(property, condition) \
    property = (condition);        \
    assert(property)

/* ---- runtime/tracks/pool.c ---- */

inline free_slot(slot)
{
    /* ORDER(pool-handover) */
    d_step { taken[slot] = 0; holder[slot] = 0; content[slot] = 0 }
}

inline note_release()
{
    d_step { for (each in released) { released[each] = searching[each] }; skip }
}

inline give_back(given)
{
    free_slot(SLOT(given));
    if
    :: SIZE(given) == 2 -> free_slot(SLOT(given) + 1); note_release(); grown = grown - 2
    :: else -> note_release()
    fi
}

inline take_smallest()
{
    do
    :: d_step { searching[me] = 1; released[me] = 0; at = SLOTS };
       do
       :: d_step { at > 0 && taken[at - 1] -> at-- }
       :: atomic {
              at > 0 && !taken[at - 1] -> taken[at - 1] = 1; holder[at - 1] = me + 1;
              fresh = RING(1, at - 1, block + 1); at = 0; break
          }
       :: at == 0 -> break
       od;
       if
#ifndef FLAW_NO_SECOND_SEARCH
       :: fresh == 0 && released[me]
#endif
       :: atomic { else -> searching[me] = 0; released[me] = 0; break }
       fi
    od
}

#ifdef FLAW_NO_RESERVE
#define MAY_GROW (grown + 2 <= SLOTS)
#else
#define MAY_GROW (grown + 2 <= SLOTS - TRACKS)
#endif

/* Tries one place, which may be any. */
inline take_large()
{
#ifdef FLAW_RACY_LIMIT
    MAY_GROW -> grown = grown + 2;
#else
    d_step { MAY_GROW -> grown = grown + 2 };
#endif
    atomic { select (at : 0 .. SLOTS / 2 - 1); at = at * 2 };
    if
    :: d_step { !taken[at] -> taken[at] = 1; holder[at] = me + 1 };
       if
       :: d_step {
              !taken[at + 1] -> taken[at + 1] = 1; holder[at + 1] = me + 1;
              fresh = RING(2, at, block + 1); at = 0
          }
       :: taken[at + 1] -> free_slot(at); note_release(); d_step { grown = grown - 2; at = 0 }
       fi
    :: taken[at] -> d_step { grown = grown - 2; at = 0 }
    fi
}

/* ---- runtime/tracks/reclaim.c ---- */

inline withdraw_offer()
{
    /* ORDER(ring-offer) */
#ifdef FLAW_NO_WITHDRAWAL
    at = offer[me];
#else
    d_step { at = offer[me]; offer[me] = 0 };
#endif
    if
    :: d_step {
           at % 2 -> held = SHRUNK(held, at); at = 0;
#ifndef FLAW_OWNER_DOES_NOT_PUBLISH
           /* ORDER(ring-move) */
           ring[me] = held
#endif
       }
    :: d_step { at % 2 == 0 -> at = 0 }
    fi
}

proctype taker()
{
    byte track, seen, word;
end:
    do
    :: atomic {
           if
           :: offer[0] != 0 && offer[0] % 2 == 0 -> track = 0
           :: offer[TRACKS - 1] != 0 && offer[TRACKS - 1] % 2 == 0 -> track = TRACKS - 1
           fi;
           /* ORDER(ring-offer) */
           seen = offer[track]
       };
       word = ring[track];
       if
       :: d_step { SIZE(word) == 2 && offer[track] == seen -> offer[track] = seen + 1 };
#ifdef FLAW_FREED_BEFORE_PUBLISHED
          free_slot(SLOT_OF(word, seen / 2 + 1));
#endif
          /* ORDER(ring-move) */
#ifdef FLAW_BLIND_PUBLISH
          ring[track] = SHRUNK(word, seen);
#else
          ring[track] = (ring[track] == word -> SHRUNK(word, seen) : ring[track]);
#endif
#ifndef FLAW_FREED_BEFORE_PUBLISHED
          free_slot(SLOT_OF(word, seen / 2 + 1));
#endif
          note_release();
          d_step { grown = grown - 2; track = 0; seen = 0; word = 0 }
       :: d_step { SIZE(word) != 2 || offer[track] != seen -> track = 0; seen = 0; word = 0 }
       fi
    od
}

/* ---- runtime/tracks/writer.c, and flr_runtime_free_track ---- */

inline write_block()
{
    d_step {
        CHECK(no_slot_shared, holder[SLOT_OF(held, block)] == me + 1);
        content[SLOT_OF(held, block)] = (READERS && me == 0 -> block : 0)
    }
}

proctype owner(byte me)
{
    byte block, held, fresh, at;
    do
    :: block < BLOCKS ->
       if
       :: held == 0 ->
          take_smallest();
          atomic {
              CHECK(every_thread_gets_a_ring, fresh != 0);
              held = fresh; ring[me] = held; fresh = 0
          }
       :: else
       fi;
       if
       :: SIZE(held) == 1 ->
          take_large();
          if
          :: /* ORDER(ring-move) */
             d_step { fresh != 0 -> ring[me] = fresh };
             give_back(held);
             d_step { held = fresh; fresh = 0 }
          :: fresh == 0
          fi
       :: true
       fi;
       /* ORDER(track-lap) */
       d_step { block++; head[me] = block };
       write_block();
       if
       :: SIZE(held) == 2 ->
          /* ORDER(ring-offer) */
          offer[me] = OFFER(block);
          write_block();
          withdraw_offer()
       :: else
       fi;
       if
       :: /* The thread has ended, and its track is freed. */
          ring[me] = 0; give_back(held); held = 0
       :: block < BLOCKS
       fi
    :: else -> break
    od
}

/* ---- recorder/drain/track_reader.c ---- */

/* Copies a block that the owner has finished, or is in. */
proctype reader()
{
    byte block, word, copy, newest;
end:
    d_step { ring[0] != 0 && content[SLOT_OF(ring[0], head[0])] == head[0] -> block = head[0] };
    /* ORDER(ring-move) */
    word = ring[0];
    if
    :: word != 0 ->
       copy = content[SLOT_OF(word, block)];
       newest = head[0];
       d_step {
           CHECK(nothing_torn, ring[0] != word || block < FLOOR(word) ||
                                   newest >= block + SIZE(word) || copy == block);
           block = 0; word = 0; copy = 0; newest = 0
       }
    :: else
    fi
}

init
{
    atomic {
        for (each : 0 .. TRACKS - 1) { run owner(each) };
        each = 0;
        do
        :: each < TAKERS -> run taker(); each++
        :: else -> break
        od;
#if READERS
        run reader();
#endif
        skip
    };
    timeout;
    d_step {
        CHECK(nothing_leaked, grown == 0);
        for (each : 0 .. SLOTS - 1) { CHECK(nothing_leaked, !taken[each]) };
        for (each : 0 .. TRACKS - 1) { CHECK(nothing_leaked, ring[each] == 0) };
        skip
    }
}
