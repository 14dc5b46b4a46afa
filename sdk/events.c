/* The records that are written at once: instants, counters, flow points and the graph. */
#include "sdk/connection.h"
#include "sdk/site.h"

SDK_INLINE void write_record(sdk_thread *thread, const void *fixed, size_t fixed_size,
                             size_t scratch_size, sdk_loss_kind kind)
{
    if (scratch_size != 0 || thread->outlet_count > 1 ||
        !sdk_outlet_try(&thread->outlets[0], fixed, fixed_size)) {
        tmk_sdk_write(thread, &(sdk_parts){fixed, fixed_size, thread->scratch, scratch_size}, kind);
    }
}

SDK_INLINE size_t spell_name(sdk_naming naming, const char *name)
{
    return naming.name == 0 ? sdk_copy_text(naming.thread->scratch, name, SDK_NAME_BYTES) : 0;
}

SDK_INLINE sdk_naming name_site(tmk_site *site, const char *name, sdk_loss_kind kind)
{
    sdk_naming naming;
    return sdk_site_is_known(site, &naming) ? naming : tmk_sdk_name_site(site, name, kind);
}

SDK_INLINE int64_t write_instant(sdk_naming naming, const char *name, const tmk_arg *args,
                                 size_t count)
{
    sdk_thread *thread = naming.thread;
    if (thread == NULL) {
        return 0;
    }
    int64_t ts = sdk_clock_now(&thread->clock);
    size_t size = spell_name(naming, name);
    if (count > 0) {
        uint32_t total = 0;
        size +=
            tmk_sdk_encode_args(thread->scratch + size, SDK_TAIL_BYTES - size, args, count, &total);
    }
    uint64_t serial = sdk_next_serial(thread);
    sdk_event event = {sdk_make_head(SDK_EVENT, sizeof event, 0, thread->tid),
                       sdk_make_pair(serial, naming.name), naming.category, ts};
    write_record(thread, &event, sizeof event, size, SDK_LOST_RECORD);
    return sdk_id(thread, serial);
}

int64_t tmk_instant(const char *category, const char *name, const tmk_arg *args, size_t count)
{
    return write_instant(tmk_sdk_name(category, name, SDK_LOST_RECORD), name, args, count);
}

int64_t tmk_site_instant(tmk_site *site, const char *name, const tmk_arg *args, size_t count)
{
    return write_instant(name_site(site, name, SDK_LOST_RECORD), name, args, count);
}

int64_t tmk_trigger(const char *reason)
{
    int64_t id = tmk_instant(TMK_TRIGGER_CATEGORY, reason, NULL, 0);
    if (id != 0) {
        tmk_sdk_connection_try_wake();
    }
    return id;
}

SDK_INLINE void write_counter(sdk_naming naming, const char *name, uint32_t flags,
                              tmk_trace_value value)
{
    sdk_thread *thread = naming.thread;
    if (thread != NULL) {
        size_t size = spell_name(naming, name);
        sdk_counter counter = {sdk_make_head(SDK_COUNTER, sizeof counter, flags, thread->tid),
                               naming.name, sdk_clock_now(&thread->clock), value};
        write_record(thread, &counter, sizeof counter, size, SDK_LOST_FRAME);
    }
}

void tmk_counter_int(const char *name, int64_t value)
{
    write_counter(tmk_sdk_name("counter", name, SDK_LOST_FRAME), name, 0,
                  (tmk_trace_value){.integer = value});
}

void tmk_counter_double(const char *name, double value)
{
    write_counter(tmk_sdk_name("counter", name, SDK_LOST_FRAME), name, SDK_COUNTER_REAL,
                  (tmk_trace_value){.real = value});
}

void tmk_site_counter_int(tmk_site *site, const char *name, int64_t value)
{
    write_counter(name_site(site, name, SDK_LOST_FRAME), name, 0,
                  (tmk_trace_value){.integer = value});
}

void tmk_site_counter_double(tmk_site *site, const char *name, double value)
{
    write_counter(name_site(site, name, SDK_LOST_FRAME), name, SDK_COUNTER_REAL,
                  (tmk_trace_value){.real = value});
}

void tmk_flow(int64_t span, uint32_t role, uint64_t key)
{
    sdk_thread *thread = span > 0 && role <= TMK_ROLE_END ? sdk_this_thread(SDK_LOST_RECORD) : NULL;
    if (thread != NULL) {
        sdk_flow flow = {sdk_make_head(SDK_FLOW, sizeof flow, role, thread->tid), span,
                         sdk_clock_now(&thread->clock), key};
        write_record(thread, &flow, sizeof flow, 0, SDK_LOST_RECORD);
    }
}

/* FNV-1a, which any language can repeat in three lines. */
uint64_t tmk_flow_key(const char *text)
{
    uint64_t key = UINT64_C(0xcbf29ce484222325);
    for (text = sdk_or_empty(text); *text != '\0'; text++) {
        key = (key ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    }
    return key;
}

static int64_t declare(uint32_t type, const char *text)
{
    sdk_thread *thread = sdk_this_thread(SDK_LOST_RECORD);
    if (thread == NULL) {
        return 0;
    }
    sdk_named named = {sdk_make_head(type, sizeof named, 0, thread->tid), sdk_next_serial(thread)};
    write_record(thread, &named, sizeof named,
                 sdk_copy_text(thread->scratch, text, SDK_STRING_BYTES), SDK_LOST_RECORD);
    return sdk_id(thread, named.value);
}

int64_t tmk_declare_label(const char *text)
{
    return declare(SDK_LABEL, text);
}

int64_t tmk_declare_entity(const char *name)
{
    return declare(SDK_ENTITY, name);
}

int64_t tmk_declare_event_class(const char *name)
{
    return declare(SDK_EVENT_CLASS, name);
}

int64_t tmk_declare_link(uint32_t relation, int64_t head, int64_t tail, int64_t attribute)
{
    bool valid = relation <= TMK_RELATION_LABEL && head > 0 && tail > 0 && attribute >= 0;
    sdk_thread *thread = valid ? sdk_this_thread(SDK_LOST_RECORD) : NULL;
    if (thread == NULL) {
        return 0;
    }
    sdk_link link = {sdk_make_head(SDK_LINK, sizeof link, relation, thread->tid),
                     sdk_next_serial(thread), head, tail, attribute};
    write_record(thread, &link, sizeof link, 0, SDK_LOST_RECORD);
    return sdk_id(thread, link.serial);
}
