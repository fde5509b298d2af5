# Build with: rpmbuild -tb braid-VERSION.tar.gz [--without libfabric|verbs|mpi|man]...
%bcond_without libfabric
%bcond_without verbs
%bcond_without mpi
%bcond_without man

# Nothing links to these libraries, and other plugins have the same default names.
%global __provides_exclude_from ^%{_libdir}/.*\\.so$
%global __requires_exclude ^libnccl-net-braid\\.so
%global _configure ../configure

Name:           braid
Version:        1.0.0
Release:        1%{?dist}
Summary:        Network and tuner plugins for NCCL and RCCL
License:        Apache-2.0
Source0:        braid-%{version}.tar.gz

BuildRequires:  gcc-c++ >= 12
BuildRequires:  make
BuildRequires:  pkgconfig(CLI11) >= 2
BuildRequires:  pkgconfig(fmt) >= 9
BuildRequires:  pkgconfig(nlohmann_json) >= 3.11
%if %{with man}
BuildRequires:  lowdown
%endif

%description
braid spreads each message over several streams and NICs, and carries on when a
link dies. This package has the network plugin with its TCP back end, the tuner
and the braid command. RDMA also needs braid-libfabric or braid-verbs.

%if %{with libfabric}
%package libfabric
Summary:        Slingshot and EFA back ends for braid
BuildRequires:  pkgconfig(hwloc) >= 2
BuildRequires:  pkgconfig(libfabric) >= 1.17
Requires:       braid%{?_isa} = %{version}-%{release}

%description libfabric
The module with which braid runs on Slingshot and EFA, through libfabric.
%endif

%if %{with verbs}
%package verbs
Summary:        InfiniBand, RoCE and MRC back ends for braid
BuildRequires:  pkgconfig(libibverbs) >= 1.12
BuildRequires:  pkgconfig(libxxhash) >= 0.8
Requires:       braid%{?_isa} = %{version}-%{release}
# It is loaded at run time, so rpmbuild does not see it.
Requires:       libibverbs.so.1()(64bit)

%description verbs
The modules with which braid runs on InfiniBand, RoCE and MRC. MRC also needs
the vendor's library.
%endif

%if %{with mpi}
%package mpi
Summary:        MPI module for braid survey
BuildRequires:  openmpi-devel
Requires:       braid%{?_isa} = %{version}-%{release}

%description mpi
The module with which braid survey runs under Open MPI, to find the bad host,
NIC or link of a cluster.
%endif

%package devel
Summary:        Headers and pkg-config file for braid
Requires:       braid%{?_isa} = %{version}-%{release}

%description devel
Declarations of the plugin tables, and of the events that braid gives a profiler.

%prep
%setup -q

%build
%if %{with mpi}
%{?_openmpi_load}
%endif
mkdir build
cd build
%configure --docdir=%{_docdir}/braid --without-cuda \
  --with-libfabric=%{?with_libfabric:yes}%{!?with_libfabric:no} \
  --with-verbs=%{?with_verbs:yes}%{!?with_verbs:no} \
  --with-mpi=%{?with_mpi:yes}%{!?with_mpi:no}
%make_build

%install
%make_install -C build
rm %{buildroot}%{_libdir}/*.la
# rpmbuild strips only the libraries that are executable.
chmod +x %{buildroot}%{_libdir}/braid/default/*.so
cp -r README.md CHANGELOG.md CONTRIBUTING.md doc %{buildroot}%{_docdir}/braid/
%if %{without man}
rm -rf %{buildroot}%{_mandir}
%endif

%files
%license LICENSE
%{_bindir}/braid
%{_libdir}/braid/
%{_libdir}/lib?ccl-*-braid.so
%{_libdir}/libbraid-tcp.so
%{_datadir}/bash-completion/
%{_datadir}/braid/
%{_docdir}/braid/
%if %{with man}
%{_mandir}/man?/braid*
%endif

%if %{with libfabric}
%files libfabric
%{_libdir}/libbraid-ofi.so
%endif

%if %{with verbs}
%files verbs
%{_libdir}/libbraid-ib.so
%{_libdir}/libbraid-mrc.so
%endif

%if %{with mpi}
%files mpi
%{_libdir}/libbraid-mpi.so
%endif

%files devel
%{_includedir}/braid/
%{_libdir}/pkgconfig/braid.pc

%changelog
* Tue Dec 29 2026 The braid developers <developers@braid.invalid> - 1.0.0-1
- First release.
