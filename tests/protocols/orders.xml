<?xml version="1.0" encoding="UTF-8"?>
<sbe:messageSchema xmlns:sbe="http://fixprotocol.io/2016/sbe" id="1" version="2" byteOrder="littleEndian">
  <types>
    <composite name="messageHeader">
      <type name="blockLength" primitiveType="uint16"/>
      <type name="templateId" primitiveType="uint16"/>
      <type name="schemaId" primitiveType="uint16"/>
      <type name="version" primitiveType="uint16"/>
    </composite>
    <composite name="groupSizeEncoding">
      <type name="blockLength" primitiveType="uint16"/>
      <type name="numInGroup" primitiveType="uint8"/>
    </composite>
    <composite name="Text">
      <type name="length" primitiveType="uint8"/>
      <type name="varData" primitiveType="uint8" length="0"/>
    </composite>
    <composite name="Price">
      <type name="mantissa" primitiveType="int64" presence="optional"/>
      <type name="exponent" primitiveType="int8" presence="constant">-4</type>
    </composite>
    <composite name="Decimal">
      <type name="mantissa" primitiveType="int32"/>
      <type name="exponent" primitiveType="int8"/>
    </composite>
    <composite name="Micros">
      <type name="time" primitiveType="uint64"/>
      <type name="unit" primitiveType="uint8" presence="constant" valueRef="TimeUnit.microsecond"/>
    </composite>
    <composite name="Terms">
      <ref name="side" type="Side"/>
      <type name="sizes" primitiveType="uint16" length="2" offset="2"/>
      <set name="flags" encodingType="uint8"><choice name="hidden">0</choice></set>
    </composite>
    <enum name="Side" encodingType="char"><validValue name="Buy">1</validValue></enum>
    <enum name="TimeUnit" encodingType="uint8"><validValue name="microsecond">6</validValue></enum>
    <type name="Symbol" primitiveType="char" length="7"/>
    <type name="Venue" primitiveType="char" length="4" presence="constant">XTST</type>
    <type name="Count" primitiveType="uint32" presence="optional" nullValue="0"/>
  </types>
  <sbe:message name="Book" id="1">
    <field name="SendTime" id="1" type="Micros"/>
    <field name="Venue" id="2" type="Venue"/>
    <group name="Levels" id="3">
      <field name="Price" id="4" type="Price"/>
      <field name="OrderID" id="5" type="uint64"/>
      <field name="Count" id="6" type="Count"/>
      <field name="Symbol" id="7" type="Symbol"/>
    </group>
    <group name="Parties" id="8" sinceVersion="1">
      <field name="Role" id="9" type="int8"/>
      <group name="Desks" id="10"><field name="Desk" id="11" type="uint8"/></group>
      <data name="Party" id="12" type="Text"/>
    </group>
    <data name="Note" id="13" type="Text"/>
  </sbe:message>
  <sbe:message name="Logon" id="2">
    <field name="Password" id="14" type="Symbol"/>
    <field name="Terms" id="15" type="Terms" offset="8"/>
    <field name="Limit" id="16" type="Decimal"/>
    <field name="Ratio" id="17" type="double" sinceVersion="2"/>
    <data name="Credentials" id="18" type="Text"/>
  </sbe:message>
</sbe:messageSchema>
