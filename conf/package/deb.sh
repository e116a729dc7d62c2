#!/bin/sh
# deb.sh BUILD-FOLDER writes BUILD-FOLDER/provreq_VERSION_ARCHITECTURE.deb.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=conf/package/stage.sh
. "$here/stage.sh"

architecture=$(dpkg --print-architecture)
maintainer="${DEBFULLNAME:-provreq} <${DEBEMAIL:-provreq@example.org}>"
package=$build/provreq_${version}_$architecture.deb
share=$staged/usr/share

# Each file goes where Debian looks for it.
install -D -m 644 "$share/provreq/provreq.conf" "$staged/etc/provreq/provreq.conf"
install -D -m 644 "$share/provreq/provreq.service" "$staged/lib/systemd/system/provreq.service"
rm "$share/provreq/provreq.service"
libdir=$staged/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
mkdir "$libdir"
mv "$staged/usr/lib/pkgconfig" "$libdir"
install -D -m 644 "$here/debian/lintian-overrides" "$share/lintian/overrides/provreq"
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
gzip -9n "$share"/man/man?/*
ln -s provreq.1.gz "$share/man/man1/kubectl-provreq.1.gz"
gzip -9n >"$share/doc/provreq/changelog.gz" <<END
provreq ($version) unstable; urgency=medium

  * See changelog.md, in this folder.

 -- $maintainer  $(date -Ru -d "@$SOURCE_DATE_EPOCH")
END

# dpkg-shlibdeps wants to run in a source package.
mkdir "$work/debian" "$staged/DEBIAN"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$staged/usr/bin/provreq" "$staged"/usr/lib/provreq/*.so)

cd "$staged"
install "$here/debian/postinst" "$here/debian/prerm" "$here/debian/postrm" DEBIAN
echo /etc/provreq/provreq.conf >DEBIAN/conffiles
find lib usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums
cat >DEBIAN/control <<END
Package: provreq
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size --exclude=DEBIAN . | cut -f1)
Depends: ${libraries#shlibs:Depends=}, procps
Recommends: ca-certificates
Suggests: gcc, make, pkg-config, python3
Section: admin
Priority: optional
Description: Kubernetes controller that books room for whole jobs
 provreq says whether a cluster has room for all the pods of a job, and keeps
 that room for it. It serves ProvisioningRequests and Koordinator Reservations
 for clients such as Kueue.
 .
 The package has the controller, its offline planner, its manifests and Helm
 chart, and the header with which to write a plugin.
END
dpkg-deb --root-owner-group --build . "$package" >/dev/null
echo "$package"
