#ifndef CLI_ALLOCATORS_H
#define CLI_ALLOCATORS_H

/* Makes OpenSSL, libevent and jansson allocate as ibid does, so that running out of memory inside them ends
 * the program too. They would otherwise carry on with a setting, a watch or a member missing. It also bounds
 * what a thread reserves. Call it before any of them is used, and before there is a second thread. */
void allocators_install(void);

#endif
