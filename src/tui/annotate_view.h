/* One function's source and instructions. */
#pragma once

#include "analyze/annotation.h"

/* Takes over the open screen until the user leaves. */
void annotate_view_run(const struct annotation *annotation);
