/* host/helper/requests.h: the helper, which looks at other processes for Stackwell. host/client.h is the other side. */
#pragma once

/* Answers the requests on one connection, until that ends. The calling process must have one thread. */
void helper_serve(int connection);
/* This is the `main` of the helper that a Stackwell program starts for itself. It returns the exit status. */
int helper_main_as_child(void);
