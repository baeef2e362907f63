/* decoders/jfr/class_names.h: gives a generated class the same name in every run of a program. */
#pragma once

/* Removes, in place, the numbers and addresses from the names of lambdas, hidden classes, reflection accessors and
 * proxies. `name` has dots between its packages. */
void jfr_class_name_fold(char *name);
