/* What `provreq new-plugin` writes out. Made by make from plugins/skeleton and configure's folders.
 */
#ifndef PR_CLI_SKELETON_H
#define PR_CLI_SKELETON_H

extern const char pr_configured_include_dir[];

/* Each is a file's lines, and ends in NULL. */
extern const char *const pr_skeleton_plugin_c[];
extern const char *const pr_skeleton_plugin_mk[];
extern const char *const pr_skeleton_provreq_conf[];
extern const char *const pr_skeleton_test_yaml[];

#endif
