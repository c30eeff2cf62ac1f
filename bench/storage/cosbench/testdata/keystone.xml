<?xml version="1.0" encoding="ISO-8859-1"?>
<!-- All work types, with Keystone authentication. -->
<workload name="thumbnails" description="4 KiB images" config="cprefix=thumbnails-;osuffix=.png">
  <auth type="keystone" config="username=tester;password=example;tenant_name=images;auth_url=http://keystone.invalid/v2.0"/>
  <storage type="swift" config="timeout=9000"/>
  <workflow>
    <workstage name="create"><work type="init" workers="1" config="containers=r(1,3)"/></workstage>
    <workstage name="upload"><work type="prepare" workers="5" config="containers=r(1,3);objects=r(1,50);sizes=c(4)KiB"/></workstage>
    <workstage name="delay" closuredelay="2"><work type="delay"/></workstage>
    <workstage name="serve">
      <work name="readers" workers="6" runtime="40" rampup="4" rampdown="2" interval="10">
        <operation type="read" config="containers=u(1,3);objects=u(1,50)"/>
      </work>
      <work name="writers" workers="3" totalBytes="900000" division="container" afr="1000">
        <operation type="write" ratio="75" config="containers=r(1,3);objects=s(51,90);sizes=u(1,8)KB;chunked=true"/>
        <operation type="delete" ratio="25" config="containers=r(1,3);objects=u(51,90)"/>
      </work>
    </workstage>
    <workstage name="delete-objects"><work type="cleanup" workers="5" config="containers=r(1,3);objects=r(1,90)"/></workstage>
    <workstage name="delete-containers"><work type="dispose" workers="1" config="containers=r(1,3)"/></workstage>
  </workflow>
</workload>
