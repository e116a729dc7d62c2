/* What the build knows, and where the running program really is. */
#ifndef PR_CONFIG_INSTALLATION_H
#define PR_CONFIG_INSTALLATION_H

/* Written by make, from configure's folders and conf/defaults.conf. */
extern const char pr_configured_bin_dir[];
extern const char pr_configured_plugin_dir[];
extern const char pr_default_config[];

/* The plugins that came with this program: in its build tree, or where they were installed
 * relative to it. The caller frees the result. */
char *pr_default_plugin_dir(void);

/* Where one of configure's folders is now, if the installation has moved. The caller frees it. */
char *pr_installed_dir(const char *configured);

/* Where `plugin_dir` is once `bin_dir` has moved to `program_dir`. The caller frees it. */
char *pr_moved_dir(const char *bin_dir, const char *plugin_dir, const char *program_dir);

#endif
