/* Builds layouts, merging what is regular, and measures them. */
#include "core/layout.h"

#include <stdlib.h>
#include <string.h>

/* What a part or a group adds up to. */
struct span {
    int64_t low, high;
    uint64_t size, blocks;
    uint32_t depth, members;
};

struct survey {
    const struct lg_layout_part *parts;
    size_t count;
    struct span *groups; /* By first member. Many parts may share a group; it is measured once. */
};

static bool measure_part(const struct survey *survey, const struct lg_layout_part *part,
                         uint32_t level, struct span *span);

static bool measure_group(const struct survey *survey, const struct lg_layout_part *owner,
                          uint32_t level, struct span *span)
{
    struct span sum = {.low = INT64_MAX, .high = INT64_MIN, .members = owner->members}, one;

    if ((uint64_t)owner->first + owner->members > survey->count || level >= LG_LAYOUT_MOST_DEPTH)
        return false;
    *span = survey->groups[owner->first];
    if (span->members)
        return span->members == owner->members && level + span->depth <= LG_LAYOUT_MOST_DEPTH;
    for (uint32_t i = 0; i < owner->members; i++) {
        const struct lg_layout_part *member = &survey->parts[owner->first + i];

        if (member->before != sum.size || !measure_part(survey, member, level + 1, &one) ||
            one.size > INT64_MAX - sum.size)
            return false;
        sum.size += one.size;
        sum.blocks += one.blocks;
        sum.low = one.low < sum.low ? one.low : sum.low;
        sum.high = one.high > sum.high ? one.high : sum.high;
        sum.depth = (uint32_t)lg_max(sum.depth, one.depth + 1);
    }
    *span = survey->groups[owner->first] = sum;
    return true;
}

static bool measure_part(const struct survey *survey, const struct lg_layout_part *part,
                         uint32_t level, struct span *span)
{
    int64_t size, reach;

    if (!part->count || !part->size || ckd_mul(&size, part->count, part->size) ||
        ckd_mul(&reach, part->count - 1, part->stride))
        return false;
    *span = (struct span){.high = (int64_t)part->size, .size = part->size, .blocks = 1};
    if (part->members && (!measure_group(survey, part, level, span) || span->size != part->size))
        return false;
    span->size = (uint64_t)size;
    span->blocks *= part->count;
    return !ckd_add(&span->low, span->low, part->offset) &&
           !ckd_add(&span->high, span->high, part->offset) &&
           !ckd_add(&span->low, span->low, reach < 0 ? reach : 0) &&
           !ckd_add(&span->high, span->high, reach > 0 ? reach : 0);
}

static size_t part_count(const struct lg_layout *layout)
{
    return (layout->bytes - sizeof(*layout)) / sizeof(layout->parts[0]);
}

static int measure(const struct lg_layout *layout, struct span *span)
{
    struct span few[8] = {};
    struct survey survey = {layout->parts, part_count(layout), few};

    *span = (struct span){};
    if (!layout->root.size)
        return 0;
    if (survey.count > LG_COUNT(few))
        survey.groups = calloc(survey.count, sizeof(*survey.groups));
    if (!survey.groups)
        return -ENOMEM;
    bool sound = measure_part(&survey, &layout->root, 0, span);

    if (survey.groups != few)
        free(survey.groups);
    return sound ? 0 : -EOVERFLOW;
}

int lg_layout_check(const struct lg_layout *layout, uint64_t bytes)
{
    struct span span;

    if (bytes < sizeof(*layout) || layout->bytes != bytes)
        return -EPROTO;
    int rc = measure(layout, &span);

    if (rc == -ENOMEM)
        return rc;
    if (rc || span.size != layout->size || span.blocks != layout->blocks ||
        span.low != layout->low || span.high != layout->high)
        return -EPROTO;
    return 0;
}

/* The builder's arithmetic wraps. measure() then refuses what does not add up. */
static int64_t step(int64_t offset, uint64_t count, int64_t stride)
{
    return (int64_t)((uint64_t)offset + count * (uint64_t)stride);
}

static void push(struct lg_layout_builder *builder, struct lg_layout_parts *list,
                 struct lg_layout_part part)
{
    if (list->count == list->room) {
        size_t room = lg_max(2 * list->room, 4);
        void *grown = room <= UINT32_MAX ? reallocarray(list->at, room, sizeof(part)) : nullptr;

        if (!grown) {
            builder->failed = true;
            return;
        }
        list->at = grown;
        list->room = room;
    }
    list->at[list->count++] = part;
}

static struct lg_layout_part repeat(struct lg_layout_builder *builder, struct lg_layout_part part,
                                    uint64_t count, int64_t stride)
{
    if (count == 1)
        return part;
    if (part.count == 1) {
        part.stride = stride;
    } else if (step(0, part.count, part.stride) != stride) {
        const uint32_t first = (uint32_t)builder->inner.count;

        push(builder, &builder->inner, part);
        part = (struct lg_layout_part){.stride = stride,
                                       .count = 1,
                                       .size = part.count * part.size,
                                       .first = first,
                                       .members = 1};
    }
    part.count *= count;
    if (!part.members && part.stride == (int64_t)part.size)
        return (struct lg_layout_part){
            .offset = part.offset, .count = 1, .size = part.count * part.size};
    return part;
}

static bool is_block(const struct lg_layout_part *part)
{
    return part->count == 1 && !part->members;
}

/* Whether `next` is one more repeat of `run`. */
static bool continues(const struct lg_layout_part *run, const struct lg_layout_part *next)
{
    return next->count == 1 && next->size == run->size && next->first == run->first &&
           next->members == run->members &&
           next->offset == step(run->offset, run->count, run->stride);
}

/* Folds `part` into the end of the list if it can. Two parts do not make a run yet: that would
 * pair up the blocks of an irregular list, which copy faster one by one. */
static bool merge(struct lg_layout_parts *list, const struct lg_layout_part *part)
{
    struct lg_layout_part *last = &list->at[list->count - 1];

    if (is_block(last) && is_block(part) &&
        step(last->offset, 1, (int64_t)last->size) == part->offset) {
        last->size += part->size;
        return true;
    }
    if (last->count > 1 && continues(last, part)) {
        last->count++;
        return true;
    }
    if (list->count < 2 || last[-1].count > 1)
        return false;
    struct lg_layout_part run = last[-1];

    run.stride = (int64_t)((uint64_t)last->offset - (uint64_t)run.offset);
    if (!continues(&run, last))
        return false;
    run.count++;
    if (!continues(&run, part))
        return false;
    run.count++;
    last[-1] = run;
    list->count--;
    return true;
}

static void append(struct lg_layout_builder *builder, struct lg_layout_part part)
{
    if (!builder->outer.count || !merge(&builder->outer, &part))
        push(builder, &builder->outer, part);
}

void lg_layout_add_block(struct lg_layout_builder *builder, int64_t offset, uint64_t bytes)
{
    if (bytes)
        append(builder, (struct lg_layout_part){.offset = offset, .count = 1, .size = bytes});
}

static struct lg_layout_part renumber(struct lg_layout_part part, size_t shift)
{
    if (part.members)
        part.first += (uint32_t)shift;
    return part;
}

void lg_layout_use(struct lg_layout_builder *builder, const struct lg_layout *element)
{
    const size_t shift = builder->inner.count;

    if (builder->used && builder->used->bytes == element->bytes &&
        memcmp(builder->used, element, element->bytes) == 0)
        return;
    free(builder->used);
    builder->used = malloc(element->bytes);
    if (!builder->used) {
        builder->failed = true;
        return;
    }
    memcpy(builder->used, element, element->bytes);
    builder->item = renumber(element->root, shift);
    for (size_t i = 0; i < part_count(element); i++)
        push(builder, &builder->inner, renumber(element->parts[i], shift));
}

void lg_layout_add(struct lg_layout_builder *builder, int64_t offset, uint64_t length,
                   uint64_t count, int64_t stride)
{
    if (builder->failed || !length || !count || !builder->item.size)
        return;
    struct lg_layout_part part = repeat(builder, builder->item, length, builder->used->extent);

    part = repeat(builder, part, count, stride);
    part.offset = step(part.offset, 1, offset);
    append(builder, part);
}

/* Turns the outer list into one part. */
static struct lg_layout_part close_outer(struct lg_layout_builder *builder)
{
    const struct lg_layout_parts *outer = &builder->outer;
    struct lg_layout_part root = {
        .count = 1, .first = (uint32_t)builder->inner.count, .members = (uint32_t)outer->count};

    if (outer->count <= 1)
        return outer->count ? outer->at[0] : (struct lg_layout_part){};
    for (size_t i = 0; i < outer->count; i++) {
        outer->at[i].before = root.size;
        root.size += outer->at[i].count * outer->at[i].size;
        push(builder, &builder->inner, outer->at[i]);
    }
    return root;
}

int lg_layout_finish(struct lg_layout_builder *builder, int64_t extent, struct lg_layout **layout)
{
    const struct lg_layout_part root = close_outer(builder);
    const size_t part_bytes = root.members ? builder->inner.count * sizeof(root) : 0;
    struct lg_layout *made = builder->failed ? nullptr : malloc(sizeof(*made) + part_bytes);
    struct span span;
    int rc = -ENOMEM;

    if (made) {
        *made =
            (struct lg_layout){.bytes = sizeof(*made) + part_bytes, .extent = extent, .root = root};
        if (part_bytes)
            memcpy(made->parts, builder->inner.at, part_bytes);
        rc = measure(made, &span);
    }
    free(builder->inner.at);
    free(builder->outer.at);
    free(builder->used);
    *builder = (struct lg_layout_builder){};
    if (rc) {
        free(made);
        return rc;
    }
    made->size = span.size;
    made->blocks = span.blocks;
    made->low = span.low;
    made->high = span.high;
    *layout = made;
    return 0;
}
