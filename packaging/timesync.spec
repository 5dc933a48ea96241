# Build from a checkout with:
#   git archive --prefix=timesync-0.2.0/ -o ~/rpmbuild/SOURCES/timesync-0.2.0.tar.gz HEAD
#   rpmbuild -bb packaging/timesync.spec
# RHEL 8 has libcsv and scdoc in EPEL.
Name:           timesync
Version:        0.2.0
Release:        1%{?dist}
Summary:        Turns accelerator counter values into host time
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  libcsv-devel
BuildRequires:  meson >= 0.59
BuildRequires:  pkgconfig(libdrm)
BuildRequires:  pkgconfig(libevent_core) >= 2.1
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(sqlite3) >= 3.26
BuildRequires:  pkgconfig(vulkan)
BuildRequires:  pkgconfig(yajl)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  scdoc
BuildRequires:  systemd
Requires:       acl
%{?systemd_requires}

%description
accel-timesyncd tracks the counters of GPUs, NPUs, network cards and firmware
against the host's clocks, keeps their history, and serves conversions with
error bounds and correlation IDs. It sets no clock.

This package holds the daemon, the timesync command and the SQLite extension.

%package libs
Summary:        Library that turns accelerator counter values into host time

%description libs
libtimesync converts counter values to host time with an error bound, from a
running accel-timesyncd or an exported file, and hands out correlation IDs.

%package devel
Summary:        Development files for libtimesync
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The header, the static library, the manual page and the sources of the firmware
agent.

%prep
%autosetup

%build
%meson --auto-features=enabled -Dtests=disabled
%meson_build

%install
%meson_install
install -Dm644 systemd/timesync.conf %{buildroot}%{_sysconfdir}/timesync/timesync.conf
rm -r %{buildroot}%{_datadir}/doc/timesync

%post
systemd-sysusers %{_prefix}/lib/sysusers.d/timesync.conf || :
%systemd_post accel-timesyncd.socket accel-timesyncd.service

%preun
%systemd_preun accel-timesyncd.socket accel-timesyncd.service

%postun
%systemd_postun_with_restart accel-timesyncd.service

%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files
%license LICENSE
%doc README.md CHANGELOG.md docs/*.md
%dir %{_sysconfdir}/timesync
%config(noreplace) %{_sysconfdir}/timesync/timesync.conf
%{_bindir}/accel-timesyncd
%{_bindir}/timesync
%{_libdir}/timesync.so
%{_prefix}/lib/systemd/system/accel-timesyncd.*
%{_prefix}/lib/systemd/system-generators/timesync-generator
%{_prefix}/lib/sysusers.d/timesync.conf
%{_prefix}/lib/udev/rules.d/70-timesync.rules
%{_datadir}/bash-completion/completions/timesync
%{_mandir}/man[158]/*

%files libs
%license LICENSE
%{_libdir}/libtimesync.so.*

%files devel
%{_includedir}/timesync.h
%{_libdir}/cmake/timesync
%{_libdir}/libtimesync.a
%{_libdir}/libtimesync.so
%{_libdir}/pkgconfig/timesync.pc
%{_datadir}/timesync
%{_mandir}/man3/*
