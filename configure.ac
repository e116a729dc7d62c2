AC_INIT([provreq], [1.1.0])

# Autoconf clears away core dumps with `rm -f core ...`, which trips over our folder of that name.
m4_divert_text([DEFAULTS], [[
rm () {
    if test "$1 $2" = "-f core" && test -d core; then shift 2; set -- -f "$@"; fi
    command rm "$@"
}]])

AC_CONFIG_SRCDIR([core/base/alloc.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_LN_S
AR_FLAGS=cr
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
LT_INIT([disable-static dlopen])

AC_SEARCH_LIBS([dlopen], [dl], [], [AC_MSG_ERROR([dlopen is missing])])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is missing])])
AC_CHECK_HEADER([fts.h], [], [AC_MSG_ERROR([fts.h is missing; with musl, install musl-fts])])
AC_SEARCH_LIBS([fts_open], [fts], [], [AC_MSG_ERROR([fts_open is missing; with musl, install musl-fts])])
PKG_CHECK_MODULES([DEPS], [libconfig >= 1.5 jansson >= 2.14 libcurl >= 7.80.0 libevent >= 2.1 \
                           libevent_openssl >= 2.1 libpcre2-8 >= 10.23 openssl >= 1.1.1 yaml-0.1 >= 0.2])

# Only the tests need these.
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_WARN([Check is missing: the unit tests will not build])])
AC_CHECK_PROGS([PYTHON], [python3], [python3])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
