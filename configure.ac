AC_INIT([hopstitch], [0.3.0])
AC_CONFIG_AUX_DIR([autotools])
AC_CONFIG_MACRO_DIRS([autotools])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
: ${AR_FLAGS=cr}
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
LT_INIT
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([appliance], [AS_HELP_STRING([--disable-appliance], [build only libhoptap and hoptapd])],
              [], [enable_appliance=yes])
AC_ARG_WITH([dpdk], [AS_HELP_STRING([--without-dpdk], [leave out DPDK sources])], [], [with_dpdk=$enable_appliance])
AC_ARG_WITH([ctf], [AS_HELP_STRING([--without-ctf], [leave out CTF traces])], [], [with_ctf=$enable_appliance])
AC_ARG_WITH([pt], [AS_HELP_STRING([--without-pt], [leave out decoding Intel PT])], [], [with_pt=$enable_appliance])
AC_ARG_WITH([python], [AS_HELP_STRING([--without-python], [leave out state providers in Python])],
            [], [with_python=$enable_appliance])
AC_ARG_WITH([zeromq], [AS_HELP_STRING([--without-zeromq], [leave out state queries over ZeroMQ])],
            [], [with_zeromq=$enable_appliance])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])

AS_IF([test "$enable_appliance" = yes], [
    PKG_CHECK_MODULES([DEPS],
        [libpcap libpq libmicrohttpd libcjson yaml-0.1 libcurl zlib libzstd libxxhash expat libsodium libdw libelf libsystemd])
])
AS_IF([test "$with_dpdk" = yes], [PKG_CHECK_MODULES([DPDK], [libdpdk])])
AS_IF([test "$with_ctf" = yes], [PKG_CHECK_MODULES([CTF], [babeltrace2])])
AS_IF([test "$with_zeromq" = yes], [PKG_CHECK_MODULES([ZEROMQ], [libzmq])])
AS_IF([test "$with_python" = yes], [
    PKG_CHECK_MODULES([CPYTHON], [python3-embed])
    AC_SUBST([CPYTHON_VERSION], [$($PKG_CONFIG --modversion python3-embed)])
    PKG_CHECK_VAR([CPYTHON_PREFIX], [python3-embed], [exec_prefix])
])
AS_IF([test "$with_pt" = yes], [
    AC_CHECK_LIB([ipt], [pt_blk_next], [PT_LIBS=-lipt], [AC_MSG_ERROR([libipt is missing; --without-pt leaves it out])])
])
# libstdc++ has the demangler.
DEPS_LIBS="$DEPS_LIBS $CTF_LIBS $ZEROMQ_LIBS $PT_LIBS -lstdc++"
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_NOTICE([cmocka is missing: `make check' will not build])])

AM_CONDITIONAL([APPLIANCE], [test "$enable_appliance" = yes])
AM_CONDITIONAL([CTF], [test "$with_ctf" = yes])
AM_CONDITIONAL([PT], [test "$with_pt" = yes])
AM_CONDITIONAL([CPYTHON], [test "$with_python" = yes])
AM_CONDITIONAL([ZEROMQ], [test "$with_zeromq" = yes])
AM_CONDITIONAL([DPDK], [test "$with_dpdk" = yes])

WARNINGS="-Wall -Wextra -Wno-missing-field-initializers -Wshadow -Wformat=2 -Wundef"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
