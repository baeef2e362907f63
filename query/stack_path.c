/* query/stack_path.c: an id is a hash of the frame's label, so it is the same in every reply. It only has to tell a
 * frame from its siblings. */
#include "query/stack_path.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "core/text.h"

struct label frame_id(const char *label)
{
    struct label id;

    snprintf(id.text, sizeof id.text, "~%08" PRIx32, (uint32_t)XXH3_64bits(label, strlen(label)));
    return id;
}

static bool matches(struct graft_path *graft, size_t depth, uint32_t frame)
{
    struct stack_path *path = (struct stack_path *)graft;
    struct arena *scratch = &path->view->scratch;
    const char *label = view_label_in(path->view, frame, scratch);
    struct bytes wanted = path->frames.items[depth];

    return bytes_equal(wanted, bytes_of(text_collapsed(scratch, label))) ||
           bytes_equal(wanted, bytes_of(frame_id(label).text));
}

void stack_path_init(struct stack_path *path, const char *text, struct view *view)
{
    *path = (struct stack_path){.graft.matches = matches, .view = view};
    for (const char *end; *text; text = end + (*end == ';')) {
        end = strchrnul(text, ';');
        array_add(view->tree.arena, &path->frames, (struct bytes){(const uint8_t *)text, (size_t)(end - text)});
    }
    path->graft.length = path->frames.count;
}
