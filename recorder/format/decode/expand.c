#include "recorder/format/decode/expand.h"

#include "recorder/text/log_text.h"
#include "recorder/text/print.h"
#include "runtime/base/text.h"

enum site_state {
    SITE_UNKNOWN,
    SITE_CLEAN,
    SITE_NOT_UTF8
};

#define SITE_TEXTS (FLR_BIT(FLR_FIELD_NAME) | FLR_BIT(FLR_FIELD_FUNCTION) | FLR_BIT(FLR_FIELD_FILE))

void flr_expander_init(struct flr_expander *expander)
{
    memset(expander, 0, offsetof(struct flr_expander, sites));
}

void flr_expander_add_site(struct flr_expander *expander, uint32_t id,
                           const struct flr_site_content *site)
{
    bool clean = flr_is_utf8(site->name) && flr_is_utf8(site->function) && flr_is_utf8(site->file);
    expander->sites[id] = *site;
    expander->site_states[id] = clean ? SITE_CLEAN : SITE_NOT_UTF8;
}

static void remove_field(struct flr_event *event, enum flr_field field)
{
    event->present &= ~FLR_BIT(field);
}

static void set_site_fields(struct flr_event *event, const struct flr_site_content *site)
{
    if (event->kind != FLR_KIND_LOCK_MARK) {
        flr_event_set_text(event, FLR_FIELD_NAME, site->name);
    }
    if (site->function.length != 0) {
        flr_event_set_text(event, FLR_FIELD_FUNCTION, site->function);
    }
    if (site->file.length != 0) {
        flr_event_set_text(event, FLR_FIELD_FILE, site->file);
    }
    if (site->line != 0) {
        flr_event_set_u64(event, FLR_FIELD_LINE, site->line);
    }
    if (site->color != 0) {
        flr_event_set_u64(event, FLR_FIELD_COLOR, site->color);
    }
    event->present |= site->cut ? FLR_BIT(FLR_FIELD_CUT) : 0;
}

static bool find_site(struct flr_expander *expander, uint32_t id)
{
    struct flr_site_content site;
    if (expander->site_states[id] == SITE_UNKNOWN && expander->table &&
        flr_sites_read(expander->table, id, &site)) {
        flr_expander_add_site(expander, id, &site);
    }
    return expander->site_states[id] != SITE_UNKNOWN;
}

/* Returns the fields that are known to be UTF-8. */
static uint64_t fill_in_site(struct flr_expander *expander, struct flr_event *event)
{
    uint64_t id = event->values[FLR_FIELD_SITE].u64;
    event->present &= ~(FLR_BIT(FLR_FIELD_SITE) | SITE_TEXTS);
    if (id >= FLR_MAX_SITES || !find_site(expander, (uint32_t)id)) {
        expander->lacks_sites = true;
        flr_event_set_text(event, FLR_FIELD_NAME, (struct flr_text)FLR_TEXT("(unknown site)"));
        return 0;
    }
    set_site_fields(event, &expander->sites[id]);
    return expander->site_states[id] == SITE_CLEAN ? SITE_TEXTS : 0;
}

__attribute__((noinline)) static void format_log(struct flr_expander *expander,
                                                 struct flr_event *event)
{
    struct flr_bytes bytes = FLR_BYTES_OVER(expander->log_text);
    bool whole = flr_put_log_text(&bytes, flr_event_text(event, FLR_FIELD_NAME),
                                  flr_event_text(event, FLR_FIELD_TEXT));
    struct flr_text text = flr_bytes_text(&bytes);
    if (text.length > FLR_MAX_TEXT_BYTES) {
        text.length = flr_text_cut(text.bytes, FLR_MAX_TEXT_BYTES);
        whole = false;
    }
    remove_field(event, FLR_FIELD_NAME);
    flr_event_set_text(event, FLR_FIELD_TEXT, text);
    event->present |= whole ? 0 : FLR_BIT(FLR_FIELD_CUT);
}

void flr_expand_in_full(struct flr_expander *expander, struct flr_event *event)
{
    uint64_t clean = flr_event_has(event, FLR_FIELD_SITE) ? fill_in_site(expander, event) : 0;
    if (flr_is_log(event) && expander->leaves_logs_raw && !event->carried) {
        flr_event_set_u64(event, FLR_FIELD_SITE, 0);
        clean |= FLR_BIT(FLR_FIELD_NAME) | FLR_BIT(FLR_FIELD_TEXT);
    } else if (flr_is_log(event) && expander->skips_log_text) {
        remove_field(event, FLR_FIELD_NAME);
        flr_event_set_text(event, FLR_FIELD_TEXT, (struct flr_text)FLR_TEXT(""));
        clean |= FLR_BIT(FLR_FIELD_TEXT);
    } else if (flr_is_log(event)) {
        format_log(expander, event);
    } else if (flr_is_flow(event)) {
        flr_event_set_text(event, FLR_FIELD_TEXT, (struct flr_text)FLR_TEXT("flow"));
        clean |= FLR_BIT(FLR_FIELD_TEXT);
    } else if (event->kind == FLR_KIND_PLOT) {
        flr_event_set_text(event, FLR_FIELD_PLOT_KIND,
                           flr_event_has(event, FLR_FIELD_VALUE_F64)
                               ? (struct flr_text)FLR_TEXT("float")
                               : (struct flr_text)FLR_TEXT("int"));
        clean |= FLR_BIT(FLR_FIELD_PLOT_KIND);
    } else if (flr_kind_actors[event->kind] == FLR_ACTOR_SUBJECT) {
        event->thread = flr_event_u64(event, FLR_FIELD_TARGET_THREAD);
        remove_field(event, FLR_FIELD_TARGET_THREAD);
    }
    if (event->present & FLR_TEXT_FIELDS & ~clean) {
        flr_repair_text(expander, event, event->present & ~clean);
    }
}

void flr_repair_text(struct flr_expander *expander, struct flr_event *event, uint64_t fields)
{
    struct flr_bytes repaired = FLR_BYTES_OVER(expander->repaired_text);
    for (fields &= FLR_TEXT_FIELDS; fields != 0;) {
        enum flr_field field = flr_take_field(&fields);
        struct flr_text *text = &event->values[field].text;
        if (!flr_is_utf8(*text)) {
            size_t start = repaired.used;
            flr_put_utf8(&repaired, *text);
            *text = (struct flr_text){(const char *)repaired.data + start,
                                      (uint32_t)(repaired.used - start)};
        }
    }
    event->present |= repaired.full ? FLR_BIT(FLR_FIELD_CUT) : 0;
}
