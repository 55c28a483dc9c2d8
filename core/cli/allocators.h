#ifndef CLI_ALLOCATORS_H
#define CLI_ALLOCATORS_H

/* Makes OpenSSL, libevent and jansson allocate as ibid does, so that running out of memory inside them ends
 * the program too. They would otherwise carry on with a setting, a watch or a member missing. Call it before
 * any of them is used. */
void allocators_install(void);

#endif
