<?xml version="1.0" encoding="UTF-8"?>
<workload name="mixed" description="Checked reads and writes, 70:30" config="hashCheck=true;cprefix=heddle-mixed-">
  <storage type="swift"/>
  <workflow>
    <workstage name="init">
      <work type="init" workers="2" config="containers=r(1,2)"/>
    </workstage>
    <workstage name="prepare">
      <work type="prepare" workers="4" config="containers=r(1,2);objects=r(1,20);sizes=h(1|16|80,17|256|20)KB"/>
    </workstage>
    <workstage name="main">
      <work name="mixed" workers="4" runtime="10">
        <operation type="read" ratio="70" config="containers=u(1,2);objects=u(1,20)"/>
        <operation type="write" ratio="30" config="containers=u(1,2);objects=u(21,40);sizes=u(4,64)KB"/>
      </work>
    </workstage>
    <workstage name="cleanup">
      <work type="cleanup" workers="4" config="containers=r(1,2);objects=r(1,40)"/>
    </workstage>
    <workstage name="dispose">
      <work type="dispose" workers="2" config="containers=r(1,2)"/>
    </workstage>
  </workflow>
</workload>
